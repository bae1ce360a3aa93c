// Package cli is the dispatcher command. Files are named after a command, or a group of them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jethook/jethook/internal/broker/connection"
	"github.com/jethook/jethook/internal/version"
)

// Run runs a command line until it is done or ctx ends. It returns the exit
// status: 0 for success, 1 for a failure and 2 for wrong usage.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	defer a.disconnect()
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if a.js != nil {
		err = connection.WithDenial(a.js.Conn(), err)
	}
	fmt.Fprintln(stderr, "dispatcher:", safeLines(connection.HideCredentials(err.Error())))
	if _, isUsage := errors.AsType[usageError](err); isUsage || !a.parsed {
		fmt.Fprintf(stderr, "Run `%s --help` for usage.\n", command.CommandPath())
		return 2
	}
	return 1
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "dispatcher",
		Short: "Jethook delivers job events from NATS JetStream to webhooks",
		Example: `  dispatcher demo                    # see it all work, in one process
  dispatcher serve                   # run a node, with NATS embedded
  dispatcher hook put failures.json  # add a webhook
  dispatcher status`,
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.checkUsage,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print data as JSON")
	a.connection = connection.AddFlags(flags)

	addGroup(root, "Run", a.serveCommand(), a.relayCommand(), a.demoCommand(), a.initCommand())
	addGroup(root, "Operate", a.operatorCommands()...)
	addGroup(root, "Try out", a.publishCommand(), a.listenCommand(), a.renderCommand())
	root.AddCommand(a.versionCommand())
	root.InitDefaultCompletionCmd()
	refuseUnknownSubcommands(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// checkUsage runs cobra's last checks early, so that every error before it is
// one of usage.
func (a *app) checkUsage(command *cobra.Command, _ []string) error {
	err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups(), a.namespace().Validate())
	a.parsed = err == nil
	return err
}

// refuseUnknownSubcommands replaces cobra's response to `hook typo`, which is help
// and a successful exit.
func refuseUnknownSubcommands(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		refuseUnknownSubcommands(command)
	}
	if parent.Runnable() {
		return
	}
	parent.Args, parent.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
	parent.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return command.Help()
		}
		if near := command.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
		}
		return usagef("unknown command %q", args[0])
	}
}

type usageError struct{ error }

// usagef returns an error that makes the exit status 2.
func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
