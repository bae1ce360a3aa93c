//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/kvconfig"
	"github.com/jethook/jethook/template"
)

func webhookFeatures(count int) []feature {
	const saved = `{"document":{"url":"http://127.0.0.1/"}}`
	job := jobID(1)
	return []feature{
		{"hook check, every file", cli("hook check hooks/*"), "is valid", count, question},
		{"hook put, every file", cli("hook put hooks/*").then((*stage).awaitOwners), "created", count, premise},
		{"hook put, none changed", cli("hook put hooks/*"), "unchanged", count, question},
		{"hook put --dry-run, every file", cli("hook put --dry-run hooks/*"), "unchanged", count, question},
		{"hook put, a directory", cli("hook put hooks"), "unchanged", count, question},
		{"hook put --prune --dry-run, a directory", cli("hook put --prune --dry-run --exit-code hooks"), "unchanged", count, question},
		{"hook put --prune --dry-run, all but one", cli("hook put --prune --dry-run hooks/hook-1.json"), "removed", count - 1, question},
		{"hook put --dry-run, one", cli("hook put --dry-run hooks/hook-1.json"), "unchanged", 1, question},
		{"status", cli("status"), " active ", count, question},
		{"status", api("GET /api/status"), `"active"`, count, question},
		{"status", page("#/", "td a"), "partner-", 50, question},
		{"status of one", cli("status hook-1"), "dead letters: 100;", 1, question},
		{"status of one", api("GET /api/status?webhook=hook-1"), `"dead_letters":100,`, 1, question},
		{"status of one", page("#/webhooks/hook-1", ".figures"), "partner-1", 1, question},
		{"hook list", cli("hook list"), "partner-", count, question},
		{"hook list", api("GET /api/webhooks"), "partner-", count, question},
		{"hook get", cli("hook get hook-1"), "partner-1", 1, question},
		{"hook get", api("GET /api/webhooks/hook-1"), `"queue-1"`, 1, question},
		{"hook get, by name", cli("hook get partner-1"), "partner-1", 1, question},
		{"the editor", page("#/webhooks/hook-1/edit", "#verdict .good"), "Valid.", 1, question},
		{"hook test", cli("hook test hook-1"), "Status 200", 1, question},
		{"hook test", api("POST /api/webhooks/hook-1/test"), `"delivered":true`, 1, question},
		{"explain", cli("explain " + job), "too_early", count - 1, question},
		{"explain", api("GET /api/explain?id=" + job), "too_early", count - 1, question},
		{"explain", page("#/jobs/"+job, ".story"), english.Plural(count-1, "other webhook", ""), 1, question},
		{"explain --hook", cli("explain --hook hook-2 " + job), "too_early", 1, question},
		{"metrics", api("GET /metrics"), "jethook_backlog{", count, question},
		{"plots", api("GET /api/history"), "step_secs", 1, question},
		{"the session", api("GET /api/session"), `"admin"`, 1, question},
		{"the API's description", api("GET /api/openapi.json"), `"openapi":`, 1, question},
		{"the webhook schema", api("GET /api/webhook.schema.json"), `"max_in_flight"`, 1, question},
		{"init", cli("init"), "All streams and buckets exist", 1, question},
		{"the editor, a new webhook", page("#/new", "#verdict"), "New webhook", 1, question},
		{"audit", cli("audit"), " created ", 50, question},
		{"audit", api("GET /api/audit"), `"created"`, 50, question},
		{"hook history", cli("hook history hook-1"), "(in force)", 1, question},
		{"hook pause", cli("hook pause hook-2"), "paused (", 1, change},
		{"hook pause", api("POST /api/webhooks/hook-3/pause"), `"updated"`, 1, premise},
		{"hook resume", api("POST /api/webhooks/hook-3/resume"), `"updated"`, 1, change},
		{"hook disable", api("POST /api/webhooks/hook-10/disable"), `"updated"`, 1, premise},
		{"hook enable", api("POST /api/webhooks/hook-10/enable"), `"updated"`, 1, change},
		{"hook disable", cli("hook disable --yes hook-9"), "disabled (", 1, premise},
		{"hook enable", cli("hook enable hook-9"), "enabled (", 1, change},
		{"hook rollback", cli("hook rollback hook-9"), "rolled back", 1, change},
		{"hook skip", cli("hook skip --yes hook-2"), events(0), 1, change},
		{"hook rm", cli("hook rm --yes hook-4"), "removed", 1, premise},
		{"hook rm", api("DELETE /api/webhooks/hook-5"), "removed", 1, premise},
		{"hook put, one", cli("hook put hooks/hook-4.json"), "created", 1, premise},
		{"hook put, one", api("PUT /api/webhooks/hook-5", saved), "created", 1, premise},
		{"Manager.Update", managing(6, func(s *stage, webhook kvconfig.Webhook) error {
			webhook.Paused = new(true)
			return s.manager.Update(s.ctx, webhook)
		}), "paused", 1, change},
		{"Manager.Remove and Add", managing(7, func(s *stage, webhook kvconfig.Webhook) error {
			if err := s.manager.Remove(s.ctx, webhook.ID); err != nil {
				return err
			}
			return s.manager.Add(s.ctx, webhook)
		}), "active", 1, change},
		{"Manager.Stats", managing(8, func(*stage, kvconfig.Webhook) error { return nil }), "active", 1, question},
		{"hook put --prune, all but one", cli("hook put --prune --yes hooks/hook-1.json"), "removed", count - 1, change},
	}
}

// managing acts on the nth webhook with an embedded node, and answers with its state.
func managing(n int, act func(*stage, kvconfig.Webhook) error) action {
	managed := call(1, func(s *stage) (_ string, err error) {
		var stats dispatch.Stats
		webhook, err := s.webhook(n)
		if err == nil {
			err = act(s, webhook)
		}
		if err == nil {
			stats, err = s.manager.Stats(s.ctx, webhook.ID)
		}
		return string(stats.State), err
	})
	managed.prepare = (*stage).embed
	return managed
}

func eventFeatures(count int) []feature {
	oldest, newest := 1, count-queues+1 // both are hook-1's
	check := cli("hook check --last 1000 hook.json")
	check.prepare = func(s *stage) error { return s.write("hook.json", s.document(1)) }
	return []feature{
		{"explain, the oldest job", cli("explain " + jobID(oldest)), "delivered at", 1, question},
		{"explain, the oldest job", api("GET /api/explain?id=" + jobID(oldest)), "delivered at", 1, question},
		{"explain, the oldest job", page("#/jobs/"+jobID(oldest), ".story"), "delivered at", 1, question},
		{"explain, the newest event", cli("explain " + eventID(newest)), "delivered at", 1, question},
		{"bus.Scan, the whole stream", call(1, countEvents), fmt.Sprint(count, " read"), 1, question},
		{"log", cli("log"), "delivered", 50, question},
		{"log --hook", cli("log --hook hook-1"), "hook-1 ", 50, question},
		{"log --hook", api("GET /api/attempts?webhook=hook-1"), "delivered", 50, question},
		{"log --hook", page("#/webhooks/hook-1/attempts", "td"), "delivered", 25, question},
		{"log --job", cli("log --job " + jobID(oldest)), "delivered", 1, question},
		{"log --job", api("GET /api/attempts?job=" + jobID(oldest)), "delivered", 1, question},
		{"log --event", cli("log --event " + eventID(oldest)), "delivered", 1, question},
		{"log --failed", cli("log --failed -n 0"), " 401 ", count / oneFailsIn, question},
		{"log --failed", api("GET /api/attempts?failed=true&limit=1000"), `"dead"`, count / oneFailsIn, question},
		{"log, all of one webhook", cli("log --hook hook-1 --since 1h"), "delivered", count / queues, question},
		{"log --json, all of one webhook", cli("log --hook hook-1 --since 1h --json"), "delivered", count / queues, question},
		{"hook check --last 1000", check, "would send", 1000 / queues, question},
		{"replay --dry-run, 10%", cli("replay hook-1 --since 1h --dry-run"), events(count / queues), 1, question},
		{"replay --dry-run, 10%", api("GET /api/webhooks/hook-1/events/count?since=1h"), fmt.Sprintf(":%d}", count/queues), 1, question},
		{"replay, 1%", cli("replay hook-0 --since 1h").delivering(count / 100), events(count / 100), 1, change},
		{"replay, 1%", task("POST /api/webhooks/hook-0/events/replay?since=1h").delivering(count / 100), done(count / 100), 1, change},
	}
}

// countEvents is the least that explain must do.
func countEvents(s *stage) (string, error) {
	count := 0
	for _, err := range bus.Scan(s.ctx, s.js, "JETHOOK_EVENTS", bus.Range{}) {
		if err != nil {
			return "", err
		}
		count++
	}
	return fmt.Sprint(count, " read"), nil
}

func events(count int) string  { return " " + english.Plural(count, "event", "") }
func letters(count int) string { return " " + english.Plural(count, "dead letter", "") }
func done(count int) string    { return fmt.Sprintf(`"done":%d,`, count) }

func deadLetterFeatures(count int) []feature {
	return []feature{
		{"dead list", cli("dead list hook-1"), letters(count), 1, question},
		{"dead list", api("GET /api/dead?webhook=hook-1"), "status_not_retried", 50, question},
		{"dead list", page("#/webhooks/hook-1/dead", "td"), "status not retried", 25, question},
		{"dead list --json", cli("dead list hook-1 --json"), "status_not_retried", count, question},
		{"dead list --json, an old webhook's 50", cli("dead list hook-2 --json -n 50"), "status_not_retried", 50, question},
		{"count by cause", api("GET /api/dead/tally?webhook=hook-1"), fmt.Sprintf(`"total":%d,`, count), 1, question},
		{"dead show --event", cli("dead show hook-1 --event " + eventID(1)), "first line", 1, question},
		{"dead show --json", cli("dead show hook-1 --json"), "first line", count, question},
		{"dead show", api("GET /api/webhooks/hook-2/dead/1"), "first line", 1, question},
		{"dead list --malformed", cli("dead list --malformed"), "is required", 50, question},
		{"dead list --malformed", api("GET /api/malformed"), "is required", 50, question},
		{"dead list --malformed", page("#/malformed", "section.card"), "is required", 50, question},
		{"dead replay, 10%", cli("dead replay hook-3 --all").delivering(count / 10), letters(count / 10), 1, change},
		{"dead replay, 10%", task("POST /api/webhooks/hook-4/dead/replay?all=true").delivering(count / 10), done(count / 10), 1, change},
		{"the list of tasks", api("GET /api/tasks"), "[", 1, question},
		{"dead purge --status, 10%", cli("dead purge hook-1 --status 403 --yes"), letters(count / 10), 1, premise},
		{"dead purge --all", cli("dead purge hook-1 --all --yes"), letters(count - count/10), 1, change},
		{"dead purge --all, 10%", task("POST /api/webhooks/hook-2/dead/purge?all=true"), done(count / 10), 1, change},
	}
}

func publishingFeatures(count int) []feature {
	var batches []string
	for batch := range slices.Chunk(eventTexts(count, count), 1000) {
		batches = append(batches, "["+strings.Join(batch, ",")+"]")
	}
	const inEachID = "-6a1e-"
	return []feature{
		{"publish", cli("publish events.jsonl"), events(count), 1, change},
		{"POST /api/events, in thousands", api("POST /api/events", batches...), inEachID, count, change},
		{"POST /api/events, 10% one by one", api("POST /api/events", eventTexts(2*count, count/10)...), inEachID, count / 10, change},
		{"Publish, 10% one by one, to Subscribe", passing(count/10, (*bus.Publisher).Publish), "!", count / 10, change},
		{"PublishAsync to Subscribe", passing(count, (*bus.Publisher).PublishAsync), "!", count, change},
	}
}

// passing publishes events, and answers with the job ids that a subscription then reads.
func passing(count int, publish func(*bus.Publisher, context.Context, event.Event) error) action {
	return call(1, func(s *stage) (string, error) {
		subscription, err := bus.Subscribe(s.ctx, s.js, bus.SubscribeConfig{})
		if err != nil {
			return "", err
		}
		defer subscription.Close()
		publisher, err := bus.NewPublisher(s.js, bus.PublisherConfig{})
		if err != nil {
			return "", err
		}
		for i := 0; i < count && err == nil; i++ {
			err = publish(publisher, s.ctx, event.Event{JobID: "!", Queue: "invoices", Type: event.Completed})
		}
		var jobs strings.Builder
		for err = errors.Join(err, publisher.Close()); jobs.Len() < count && err == nil; {
			var received bus.Received
			if received, err = subscription.Next(s.ctx); err == nil {
				jobs.WriteString(received.JobID())
			}
		}
		return jobs.String(), err
	})
}

func documentFeatures(size int) []feature {
	source, body, webhook := documents(size)
	lines := size / 50
	signed := http.Header{hmac.HeaderHammerwork: {hmac.Sign("key", []byte(body))}}
	return []feature{
		{"render", cli("render --template template.json --event event.json"), "a widget", lines, question},
		{"render, a batch", cli("render --hook batch.json --event event.json"), "a widget", lines, question},
		{"render --summary", cli("render --hook digest.json --event event.json --summary"), " counted", 1, question},
		{"hook secret", cli("hook secret --ed25519"), "whsk_", 1, question},
		{"relay postgres --print-schema", cli("relay postgres --print-schema"), "jethook_outbox_rejected (", 1, question},
		{"preview", api("POST /api/preview", `{"document":`+webhook+`,"event":`+body+"}"), `\"a widget`, lines, question},
		{"hook check", cli("hook check webhook.json"), "is valid", 1, question},
		{"10 × kvconfig.Validate", call(10, func(*stage) (string, error) {
			return "valid", kvconfig.Validate("hook", []byte(webhook))
		}), "valid", 1, question},
		{"10 × template.Parse and Render", call(10, func(*stage) (string, error) {
			parsed, parseErr := template.Parse(source)
			view, readErr := event.Read([]byte(body), event.Origin{})
			if err := errors.Join(parseErr, readErr); err != nil {
				return "", err
			}
			rendered, err := parsed.Render(view)
			return string(rendered), err
		}), "a widget", lines, question},
		{"1,000 × hmac's Verify", call(1000, func(*stage) (string, error) {
			verifier, err := hmac.NewVerifier("key")
			if err != nil {
				return "", err
			}
			return "signed", verifier.VerifyHammerwork(signed, []byte(body))
		}), "signed", 1, question},
	}
}
