//go:build integration

package telemetry_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jethook/jethook/e2e/internal/rig"
	"github.com/jethook/jethook/internal/broker/natstest"
)

func TestPromtoolAcceptsTheMetricsOfARunningNode(t *testing.T) {
	server, shell := withNATS(t)
	node := shell.Serve().Ready()
	putWebhook(shell, "w", fmt.Sprintf(`{"url":%q,"filter":{"when":"event.payload.amount > 1"}}`, rig.NewReceiver(t).URL))
	for _, body := range []string{`{"job_id":"matches","payload":{"amount":2}}`, `{"job_id":"has no amount"}`, `malformed`} {
		shell.Run(rig.NATSCLI, "pub", "-J", "--no-templates", "jethook.events.dead.q", body)
	}
	shell.Run(rig.NATSCLI, "kv", "put", "jethook_webhooks", "w", `{"uri":"mistyped"}`)
	shell.Run(rig.NATSCLI, "kv", "put", "jethook_webhooks", "never.valid", `{}`)
	for _, sample := range []string{
		`jethook_attempts_total{outcome="success",webhook="w"} 1`,
		`jethook_attempt_duration_seconds_count{webhook="w"} 1`,
		`jethook_filter_errors_total{webhook="w"} 1`,
		`jethook_config_rejected{webhook="w"} 1`,
		`jethook_webhook_state{state="active",webhook="w"} 1`,
		`jethook_config_rejected{webhook="never.valid"} 1`,
		`jethook_webhook_state{state="invalid",webhook="never.valid"} 1`,
		`jethook_malformed_events_total 1`,
		`jethook_node_ready 1`,
	} {
		awaitSample(t, node, sample)
	}
	var status struct {
		Concerns []struct{ Webhook, Reason string }
	}
	natstest.Eventually(t, "status has two rejections, the filter's failure and the malformed event", func() bool {
		return json.Unmarshal([]byte(shell.Run(rig.Dispatcher, "status", "--json")), &status) == nil && len(status.Concerns) == 4
	})
	natstest.Eventually(t, "the metric has the concerns of status, and no other", func() bool {
		scraped := scrape(node)
		for _, concern := range status.Concerns {
			if !strings.Contains(scraped, fmt.Sprintf("jethook_attention{reason=%q,webhook=%q} 1", concern.Reason, concern.Webhook)) {
				return false
			}
		}
		return len(regexp.MustCompile(`(?m)^jethook_attention.* 1$`).FindAllString(scraped, -1)) == len(status.Concerns)
	})
	shell.Piping(scrape(node)).Run(promtool(t), "check", "metrics")

	server.Stop()
	awaitSample(t, node, "jethook_node_ready 0")
}

func TestAHandedOverWebhooksSeriesMoveToItsNewNode(t *testing.T) {
	const webhooks = 40 // enough that each node is sure to get some
	_, shell := withNATS(t)
	first, receiver := shell.Serve().Ready(), rig.NewReceiver(t)
	var documents []string
	for i := range webhooks {
		documents = append(documents, fmt.Sprintf(`{"id":"w%d","url":%q}`, i, receiver.URL))
	}
	shell.Piping("["+strings.Join(documents, ",")+"]").Run(rig.Dispatcher, "hook", "put", "-")
	served := func(node *rig.Node) int { return strings.Count(scrape(node), "\njethook_pending{") }
	natstest.Eventually(t, "the first node has all series", func() bool { return served(first) == webhooks })

	second := shell.Serve().Ready()
	natstest.Eventually(t, "the nodes have each series once between them", func() bool {
		moved := served(second)
		return moved > 0 && served(first) == webhooks-moved
	})
}

func TestTheDeployedFilesAreValid(t *testing.T) {
	shell := rig.NewShell(t)
	shell.With("BACKEND_OTLP_ENDPOINT=https://backend.invalid").Run(otelcol(t), "validate", "--config", deployed("otel-collector.yaml"))
	shell.Run(promtool(t), "check", "config", deployed("prometheus.yaml"))
	shell.Run(promtool(t), "test", "rules", deployed("alerts_test.yaml"))
}

// promtool parses queries only as part of a rule, so each is made into one.
func TestTheDashboardsQueriesParse(t *testing.T) {
	data, err := os.ReadFile(deployed("grafana-dashboard.json"))
	if err != nil {
		t.Fatal(err)
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal(data, &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%d panels: %v", len(dashboard.Panels), err)
	}
	var rules []string
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			query := strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")
			rules = append(rules, fmt.Sprintf(`{record: "panel_%d_%d", expr: %q}`, i, j, query))
		}
	}
	shell := rig.NewShell(t)
	file := shell.Write("rules.yaml", "groups: [{name: dashboard, rules: ["+strings.Join(rules, ",")+"]}]")
	shell.Run(promtool(t), "check", "rules", file)
}
