package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jethook/jethook/internal/operations"
)

func (a *app) explainCommand() *cobra.Command {
	var hook, tenant string
	command := &cobra.Command{
		Use:   "explain JOB_OR_EVENT_ID",
		Short: "Say what became of a job's events, for every webhook",
		Long: `Say, for each event of a job and for every webhook, whether it was delivered,
waits, died, or was never meant to be sent, and why. Where the answer has aged
out of the stores, it says so. It fails when no store knows the id.`,
		Example: `  dispatcher explain 9e4f2a10-3c5b-4d77-8a21-6b0c9d1e2f34
  dispatcher explain invoice-1042 --hook billing`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("give one job's id, or one event's id")
			}
			return refuseEmpty(command, "hook", "tenant")
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.operating(func(ctx context.Context, service *operations.Service, args []string) error {
			return a.explain(ctx, service, args[0], hook, tenant)
		}),
	}
	command.Flags().StringVar(&hook, "hook", "", "answer only for the webhook with this `id` or name")
	command.Flags().StringVar(&tenant, "tenant", "", "answer only for the tenant with this `name`")
	_ = command.RegisterFlagCompletionFunc("hook", a.completeWebhook)
	return command
}

func (a *app) explain(ctx context.Context, service *operations.Service, id, hook, tenant string) error {
	explanation, err := service.Explain(ctx, id, hook, tenant)
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		err = printJSON(a.stdout, explanation)
	} else {
		err = a.printExplanation(explanation, tenant)
	}
	if err == nil && len(explanation.Events) == 0 && len(explanation.Malformed) == 0 {
		return fmt.Errorf("no store knows a job or an event with the id %q; check the id, and that the worker publishes to namespace %s", id, a.namespace())
	}
	return err
}

func (a *app) printExplanation(explanation operations.Explanation, tenant string) error {
	for _, story := range explanation.Events {
		fmt.Fprintln(a.stdout, safe(showStory(story)))
		t := newTable()
		for _, answer := range story.Webhooks {
			t.add(withRecipient(answer.Webhook, answer.Recipient), string(answer.Verdict), oneLine(answer.Detail))
		}
		if len(story.Webhooks) == 0 && tenant != "" {
			fmt.Fprintf(a.stdout, "It is not an event of tenant %q.\n", tenant)
		} else if len(story.Webhooks) == 0 {
			fmt.Fprint(a.stdout, noWebhooks)
		}
		if err := t.flush(a.stdout); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout)
	}
	for _, m := range explanation.Malformed {
		fmt.Fprintf(a.stdout, "Message %d on %q, published %s, is malformed, so no webhook gets it:\n%s\n", m.Sequence, m.Subject, showTime(m.Time), quoteBlock(m.Cause))
	}
	for _, note := range explanation.Notes {
		fmt.Fprintln(a.stdout, note)
	}
	return nil
}

func showStory(story operations.Story) string {
	line := fmt.Sprintf("Event %s of job %q", story.EventID, brief(story.JobID, 80))
	if story.EventType != "" {
		line += fmt.Sprintf(": %s in %q", story.EventType, story.QueueName)
	}
	if story.Published != nil {
		line += ", published " + showTime(*story.Published)
	}
	if story.IsSummary {
		line += " (a digest's summary)"
	} else if !story.InStream {
		line += " (aged out of the stream)"
	}
	return line
}
