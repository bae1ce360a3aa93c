package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/server"
	"github.com/jethook/jethook/kvconfig"
)

// A checked is one valid webhook, or one file with faults.
type checked struct {
	File     string               `json:"file"`
	ID       string               `json:"id"`
	Faults   kvconfig.Faults      `json:"faults"`
	Warnings []string             `json:"warnings,omitempty"`
	Document json.RawMessage      `json:"document"`
	Events   []operations.Preview `json:"events,omitzero"`
}

func (a *app) hookCheckCommand() *cobra.Command {
	var last int
	var settingsFile string
	command := &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate webhook files, and try them on stored events",
		Long: `Validate webhook files as put would, without connecting or reading secrets.

With --last N, also show what each webhook would have sent for the last N stored
events, or which key of its filter refuses them. Nothing is sent or stored.
Payloads are treated as the [events] settings say, so give it the nodes' own.`,
		Example:           "  dispatcher hook check hooks/*.yaml\n  dispatcher hook check billing.yaml --last 20",
		Args:              someFiles,
		ValidArgsFunction: completeHookFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			if command.Flags().Changed("last") && (last < 1 || last > operations.MaxCheckEvents) {
				return usagef("--last takes 1 to %d", operations.MaxCheckEvents)
			}
			files, err := a.readHookFiles(command.Context(), paths, "")
			if err != nil {
				return err
			}
			var service *operations.Service
			if last > 0 && slices.ContainsFunc(files, func(file hookFile) bool { return len(file.faults) == 0 }) {
				if service, err = a.operationsAsNodes(command, settingsFile); err != nil {
					return err
				}
			}
			results, err := checkHookFiles(command.Context(), service, files, last)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return cmp.Or(printJSON(a.stdout, results), faultsOf(files))
			}
			for _, result := range results {
				a.printChecked(result)
			}
			return faultsOf(files)
		},
	}
	command.Flags().IntVar(&last, "last", 0, "try the webhooks on the last `N` stored events")
	addConfigFlag(command, &settingsFile)
	return command
}

// operationsAsNodes gives a service that treats payloads as nodes with these settings do.
func (a *app) operationsAsNodes(command *cobra.Command, settingsFile string) (*operations.Service, error) {
	wanted, err := loadSettings(command, settingsFile)
	if err != nil {
		return nil, err
	}
	js, err := a.connect(command.Context())
	if err != nil {
		return nil, err
	}
	return operations.Open(command.Context(), js, server.OperationsConfig(wanted))
}

// checkHookFiles takes a nil service to try no events.
func checkHookFiles(ctx context.Context, service *operations.Service, files []hookFile, last int) (_ []checked, err error) {
	results := []checked{}
	for _, file := range files {
		if len(file.faults) > 0 {
			results = append(results, checked{File: file.path, Faults: file.faults})
			continue
		}
		for _, webhook := range file.webhooks {
			result := checked{File: file.path, ID: webhook.ID, Faults: kvconfig.Faults{}, Warnings: webhook.Warnings(), Document: webhook.Redacted()}
			if service != nil {
				if result.Events, err = service.Check(ctx, webhook, last); err != nil {
					return nil, err
				}
			}
			results = append(results, result)
		}
	}
	return results, nil
}

func (a *app) printChecked(result checked) {
	if len(result.Faults) > 0 {
		return
	}
	fmt.Fprintf(a.stdout, "%s: %s is valid\n", safe(result.File), cmp.Or(result.ID, "the webhook"))
	for _, warning := range result.Warnings {
		fmt.Fprintln(a.stdout, "  warning:", warning)
	}
	if result.Events == nil {
		return
	}
	sent, summarized := 0, 0
	for _, preview := range result.Events {
		fmt.Fprintf(a.stdout, "#%d %s\n", preview.Sequence, safe(showPreview(preview)))
		if preview.Counted {
			summarized++
		} else if preview.Matches && preview.Error == "" {
			sent++
			printHead(a.stdout, preview.Target, preview.Headers)
			fmt.Fprint(a.stdout, quoteBlock(preview.Body))
		}
	}
	fmt.Fprintf(a.stdout, "It would have sent %d of the last %s.\n", sent, counted(len(result.Events), "event"))
	if summarized > 0 {
		fmt.Fprintf(a.stdout, "Its digest would have counted %d more, for summaries.\n", summarized)
	}
}

func showPreview(preview operations.Preview) string {
	if preview.EventID == "" {
		return preview.Error
	}
	line := fmt.Sprintf("%s in %q, job %q: ", preview.EventType, preview.QueueName, brief(preview.JobID, 80))
	switch {
	case !preview.Matches && preview.Error != "":
		return line + "refused by filter.when, which failed: " + preview.Error
	case preview.RefusedBy == "tenant", preview.RefusedBy == "url":
		return line + "filtered out, since it has no value for the webhook's " + preview.RefusedBy
	case !preview.Matches:
		return line + "refused by filter." + preview.RefusedBy
	case preview.Counted:
		return line + "would be counted for a summary"
	case preview.Error != "":
		return line + "would be a dead letter: " + preview.Error
	}
	line += "would send"
	if preview.Batched {
		line += ", in a batch with others,"
	}
	if preview.Compression == kvconfig.Gzip {
		line = strings.TrimSuffix(line, ",") + ", gzipped,"
	}
	if preview.Truncated {
		return line + " a body that starts"
	}
	return strings.TrimSuffix(line, ",")
}
