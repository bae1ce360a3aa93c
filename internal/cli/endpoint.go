package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/kvconfig"
)

func (a *app) endpointCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "endpoint",
		Short: "Add, list and remove the endpoints of a webhook's tenants",
		Long:  "Manage the endpoints of a webhook that has the key `tenant`. An ID is the webhook's id or name.",
		Example: `  echo '{"url":"https://acme.example/hooks"}' | dispatcher endpoint put customers acme main -
  dispatcher endpoint list customers acme`,
	}
	command.AddCommand(a.endpointPutCommand(), a.endpointGetCommand(), a.endpointListCommand(), a.endpointRemoveCommand(), a.endpointTestCommand())
	command.AddCommand(
		a.endpointChangeCommand("pause", "Make an endpoint's events wait", (*operations.Service).PauseEndpoint),
		a.endpointChangeCommand("resume", "End an endpoint's pause, and the states down and gone", (*operations.Service).ResumeEndpoint),
		a.endpointChangeCommand("rotate", "Give an endpoint a new secret; the earlier ones go on signing", (*operations.Service).RotateSecret),
	)
	for _, subcommand := range command.Commands() {
		subcommand.ValidArgsFunction = a.completeWebhookArgument
	}
	return command
}

// arguments refuses an empty one, so that an unset shell variable cannot widen a choice.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most || slices.Contains(args, "") {
			return errors.New("give these arguments, none of them empty: " + command.Use)
		}
		return nil
	}
}

func endpointOf(args []string) kvconfig.EndpointKey {
	return kvconfig.EndpointKey{Webhook: args[0], Tenant: args[1], Name: args[2]}
}

// revealing returns the service that shows endpoints' secrets.
func (a *app) revealing(service *operations.Service) *operations.Service {
	actor := a.actor()
	actor.SeesEndpointSecrets = true
	return service.As(actor)
}

const revealUsage = "show the endpoint's secrets and whole URL"

func (a *app) endpointPutCommand() *cobra.Command {
	var reveal bool
	command := &cobra.Command{
		Use:   "put ID TENANT NAME FILE",
		Short: "Add or replace an endpoint",
		Long: `Validate and store an endpoint. An event published afterwards meets it. FILE is
JSON, YAML or TOML; - is standard input. A document without a secret keeps the
endpoint's current one, or else gets a new one.`,
		Example: `  echo '{"url":"https://acme.example/hooks"}' | dispatcher endpoint put customers acme main - --reveal`,
		Args:    arguments(4, 4),
		RunE: a.operating(func(ctx context.Context, service *operations.Service, args []string) error {
			parse := func(text []byte) (kvconfig.Endpoint, error) { return kvconfig.ParseEndpointFile(args[3], text) }
			document, err := parseSource(ctx, a, args[3], 4*kvconfig.MaxEndpointSize, parse)
			if err != nil {
				return err
			}
			return a.changeEndpoint(service, reveal, func(service *operations.Service) (operations.EndpointChange, error) {
				return service.PutEndpoint(ctx, endpointOf(args), document)
			})
		}),
	}
	command.Flags().BoolVar(&reveal, "reveal", false, revealUsage)
	return command
}

func (a *app) endpointChangeCommand(name, short string, change func(*operations.Service, context.Context, kvconfig.EndpointKey) (operations.EndpointChange, error)) *cobra.Command {
	var reveal bool
	command := &cobra.Command{
		Use:     name + " ID TENANT NAME",
		Short:   short,
		Example: "  dispatcher endpoint " + name + " customers acme main",
		Args:    arguments(3, 3),
		RunE: a.operating(func(ctx context.Context, service *operations.Service, args []string) error {
			return a.changeEndpoint(service, reveal, func(service *operations.Service) (operations.EndpointChange, error) {
				return change(service, ctx, endpointOf(args))
			})
		}),
	}
	command.Flags().BoolVar(&reveal, "reveal", false, revealUsage)
	return command
}

func (a *app) changeEndpoint(service *operations.Service, reveal bool, edit func(*operations.Service) (operations.EndpointChange, error)) error {
	if reveal {
		service = a.revealing(service)
	}
	change, err := edit(service)
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return printJSON(a.stdout, change)
	}
	fmt.Fprintf(a.stdout, "%s/%s: %s (revision %d)\n", safe(change.Tenant), change.Name, change.Action, change.Revision)
	if reveal {
		fmt.Fprintln(a.stdout, showDocument(change.Document))
	} else if change.Action == operations.Created {
		fmt.Fprintln(a.stderr, "To see its signing secret, use `dispatcher endpoint get` with --reveal.")
	}
	return nil
}

func (a *app) endpointGetCommand() *cobra.Command {
	var reveal bool
	command := &cobra.Command{
		Use:     "get ID TENANT NAME",
		Short:   "Print an endpoint's document",
		Long:    "Print an endpoint's document as JSON. Secrets, header values and the URL's path show as [hidden].",
		Example: "  dispatcher endpoint get customers acme main --reveal | jq -r .secret",
		Args:    arguments(3, 3),
		RunE: a.operating(func(ctx context.Context, service *operations.Service, args []string) error {
			if reveal {
				service = a.revealing(service)
			}
			endpoint, err := service.Endpoint(ctx, endpointOf(args))
			switch {
			case err != nil:
				return err
			case endpoint.Document == nil:
				return fmt.Errorf("the endpoint has no valid document: %s", endpoint.ConfigError)
			case endpoint.ConfigError != "":
				fmt.Fprintf(a.stderr, "Warning: %s\n", safe(oneLine(endpoint.ConfigError)))
			}
			_, err = fmt.Fprintln(a.stdout, showDocument(endpoint.Document))
			return err
		}),
	}
	command.Flags().BoolVar(&reveal, "reveal", false, revealUsage)
	return command
}

func (a *app) endpointTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "test ID TENANT NAME",
		Short:   "Send one sample event to an endpoint, and show the exchange",
		Example: "  dispatcher endpoint test customers acme main",
		Args:    arguments(3, 3),
		RunE: a.operating(func(ctx context.Context, service *operations.Service, args []string) error {
			return a.reportTest(service.TestEndpoint(ctx, endpointOf(args), nil))
		}),
	}
}

func (a *app) endpointRemoveCommand() *cobra.Command {
	var all, yes bool
	command := &cobra.Command{
		Use:   "rm ID TENANT [NAME]",
		Short: "Remove an endpoint, or erase a tenant",
		Long: `Remove one endpoint. With --all in place of NAME, erase the tenant: its endpoints,
waiting deliveries and dead letters.`,
		Example: "  dispatcher endpoint rm customers acme main\n  dispatcher endpoint rm customers acme --all --yes",
		Args: func(command *cobra.Command, args []string) error {
			if all != (len(args) < 3) {
				return errors.New("give ID, TENANT, and either the endpoint's NAME or --all")
			}
			return arguments(2, 3)(command, args)
		},
		RunE: a.operating(func(ctx context.Context, service *operations.Service, args []string) error {
			if all {
				return a.eraseTenant(ctx, service, args[0], args[1], yes)
			}
			return a.removeEndpoint(ctx, service, endpointOf(args), yes)
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "erase the whole tenant")
	addYesFlag(command, &yes)
	return command
}

// removeEndpoint asks first only when deliveries may be lost.
func (a *app) removeEndpoint(ctx context.Context, service *operations.Service, ref kvconfig.EndpointKey, yes bool) error {
	endpoint, err := service.Endpoint(ctx, ref)
	if waiting := uint64(endpoint.Pending) + endpoint.Overflow; waiting > 0 {
		err = a.confirm(ctx, yes, fmt.Sprintf("Deliveries that wait for this endpoint will not be sent: %d.", waiting))
	}
	if err != nil {
		return err
	}
	removal, err := service.RemoveEndpoint(ctx, ref)
	switch {
	case err != nil:
		return err
	case a.wantsJSON():
		return printJSON(a.stdout, removal)
	}
	_, err = fmt.Fprintf(a.stdout, "%s/%s: removed\n", safe(removal.Tenant), removal.Name)
	return err
}

func (a *app) eraseTenant(ctx context.Context, service *operations.Service, ref, tenant string, yes bool) error {
	if err := a.confirm(ctx, yes, fmt.Sprintf("This erases the endpoints, waiting deliveries and dead letters of tenant %q for good.", tenant)); err != nil {
		return err
	}
	erasure, err := service.EraseTenant(ctx, ref, tenant)
	switch {
	case err != nil:
		return err
	case a.wantsJSON():
		return printJSON(a.stdout, erasure)
	}
	_, err = fmt.Fprintf(a.stdout, "%s: erased %s and %s\n", safe(tenant), counted(erasure.Endpoints, "endpoint"), counted(erasure.DeadLetters, "dead letter"))
	return err
}
