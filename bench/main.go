// Command bench times the real `dispatcher serve`, with default settings, beside
// a bare pull-sign-send-ack loop and, given its binary, Bento. It needs Linux.
//
//	go run ./bench                      # every scenario
//	go run ./bench -scenario plain,16KiB -peer /path/to/bento
//
// Each lap gets a new nats-server and a new process of its contender, all on
// loopback. Contenders take turns within a round, and the figures are medians
// over the rounds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type options struct {
	scenarios, contenders string
	rounds                int
	scale                 float64
	programs              programs
}

func run(ctx context.Context, args []string, stdout io.Writer) error {
	if len(args) > 0 && args[0] == "bare" {
		return runBare(ctx, args[1:])
	}
	if len(args) == 2 && args[0] == bareHandler {
		return runBareHandler(ctx, args[1])
	}
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&o.scenarios, "scenario", "", "the scenarios to run, by name and with commas; all when empty")
	flags.StringVar(&o.contenders, "contender", "", "the same for contenders")
	flags.IntVar(&o.rounds, "rounds", 5, "laps of each contender")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies each scenario's number of events")
	flags.StringVar(&o.programs.peer, "peer", "", "the path of a Bento binary to time as well")
	flags.StringVar(&o.programs.dispatcher, "dispatcher", "", "the path of a dispatcher; built from this checkout when empty")
	if err := flags.Parse(args); err != nil {
		return err
	}

	dir, err := os.MkdirTemp("", "jethook-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := o.programs.build(ctx, dir); err != nil {
		return err
	}
	selected := slices.DeleteFunc(scenarios(), func(s scenario) bool { return !chosen(o.scenarios, s.name) })
	if len(selected) == 0 || o.rounds < 1 {
		return fmt.Errorf("nothing to run in %d rounds of %q; bench/scenario.go has the names", o.rounds, o.scenarios)
	}
	for _, s := range selected {
		results, err := race(ctx, s, o)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if err := results.print(stdout, s); err != nil {
			return err
		}
	}
	return nil
}

func chosen(list, name string) bool {
	return list == "" || slices.Contains(strings.Split(list, ","), name)
}

// race gives each of a scenario's contenders a lap in each round.
func race(ctx context.Context, s scenario, o options) (results, error) {
	all := results{}
	for round := range o.rounds {
		turns := slices.Clone(s.contenders)
		if round%2 == 1 {
			slices.Reverse(turns) // so that no one always runs in another's wake
		}
		for _, c := range turns {
			if !chosen(o.contenders, c.name) || c.name == peer && o.programs.peer == "" {
				continue
			}
			unit := max(1, c.work.batch) // a last batch that is not full would time max_wait_secs
			c.work.events = unit * max(1, int(float64(c.work.events)*o.scale)/unit)
			figures, err := runLap(ctx, c, o.programs)
			for tries := 1; errors.Is(err, errStalled) && tries < 5; tries++ {
				figures, err = runLap(ctx, c, o.programs)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			all[c.name] = append(all[c.name], figures)
		}
	}
	return all, nil
}
