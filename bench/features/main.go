//go:build linux

// Command features times everything but delivery, through each interface that
// users call, at a usual size and at ten times that.
//
//	go -C bench/features run .
//	go -C bench/features run . -scale 0.1
//	go -C bench/features run . -scale 2 -run '^(webhooks|events)/'
//	go -C bench/features run . -run 'events/explain'
//
// NATS, the receiver and the Go API run in this process, on loopback. The node
// and each command are the real binary, and the dashboard needs Chromium. Every
// answer is checked.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// A scene is one thing that grows, and the features whose cost may grow with it.
type scene struct {
	name string
	// usual is the smaller of the two sizes.
	usual int
	// fill stores what the features need, before the node starts.
	fill     func(s *stage, size int) error
	features func(size int) []feature
}

var scenes = []scene{
	{"webhooks", 500, writeWebhookFiles, webhookFeatures},
	{"events", 50_000, fillEvents, eventFeatures},
	{"dead letters", 10_000, fillDeadLetters, deadLetterFeatures},
	{"tenants", 5000, fillTenants, tenantFeatures},
	{"audit entries", 2000, fillAudit, auditFeatures},
	{"waiting events", 5000, fillBacklogs, backlogFeatures},
	{"published", 10_000, writeEventFile, publishingFeatures},
	{"bytes", 5000, writeDocuments, documentFeatures},
}

// A feature is one question or change, through one interface.
type feature struct {
	name string
	action
	// The answer must hold the text want, count times.
	want  string
	count int
	kind  kind
}

type kind int

const (
	question kind = iota // asked up to three times within a second, for the median
	change               // made once
	premise              // a change that the features after it need, so -run never leaves it out
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "features:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout io.Writer) error {
	if len(args) > 0 && args[0] == "launch" {
		return launch(ctx, args[1:], stdout)
	}
	flags := flag.NewFlagSet("features", flag.ExitOnError)
	pattern := flags.String("run", "", "time only what this regular expression finds in scene/feature/interface")
	dispatcher := flags.String("dispatcher", "", "a dispatcher binary; built from this checkout when empty")
	scale := flags.Float64("scale", 1, "multiplies each size, in tenths; 0.1 shows that everything works")
	_ = flags.Parse(args)
	selection, err := regexp.Compile(*pattern)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "jethook-features")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *dispatcher == "" {
		*dispatcher = filepath.Join(dir, "dispatcher")
		build := exec.CommandContext(ctx, "go", "-C", "../..", "build", "-o", *dispatcher, "./cmd/dispatcher")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build the dispatcher: %w\n%s", err, output)
		}
	} else if *dispatcher, err = filepath.Abs(*dispatcher); err != nil {
		return err
	}

	for _, c := range scenes {
		c.usual = c.usual / 10 * max(1, int(math.Round(10**scale)))
		var costs [2][]cost
		if !slices.ContainsFunc(c.features(c.usual), func(f feature) bool { return c.selects(selection, f) }) {
			continue
		}
		for i, size := range []int{c.usual, 10 * c.usual} {
			if costs[i], err = c.play(ctx, *dispatcher, filepath.Join(dir, "stage"), size, selection); err != nil {
				return fmt.Errorf("%d %s: %w", size, c.name, err)
			}
		}
		c.report(stdout, costs[0], costs[1])
	}
	return nil
}

func (c scene) selects(selection *regexp.Regexp, f feature) bool {
	return selection.MatchString(c.name + "/" + f.name + "/" + f.via)
}

// A cost is what one feature took at one size.
type cost struct {
	feature
	// cpu is that of every process but the browser: NATS, the node and the command.
	wall, cpu time.Duration
	// peakKiB is a command's resident memory.
	peakKiB int64
}

func (c scene) play(ctx context.Context, dispatcher, dir string, size int, selection *regexp.Regexp) (costs []cost, _ error) {
	s := &stage{ctx: ctx, dispatcher: dispatcher, dir: dir}
	defer s.close()
	if err := s.open(func() error { return c.fill(s, size) }); err != nil {
		return nil, err
	}
	for _, f := range c.features(size) {
		if f.kind != premise && !c.selects(selection, f) {
			continue
		}
		if f.prepare != nil {
			if err := f.prepare(s); err != nil {
				return nil, fmt.Errorf("prepare %s, %s: %w", f.name, f.via, err)
			}
		}
		var tries []cost
		for began := time.Now(); len(tries) == 0 || f.kind == question && len(tries) < 3 && time.Since(began) < time.Second; {
			try, err := f.time(s)
			if err != nil {
				return nil, fmt.Errorf("%s, %s: %w", f.name, f.via, err)
			}
			tries = append(tries, try)
		}
		slices.SortFunc(tries, func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		median := tries[(len(tries)-1)/2]
		costs = append(costs, median)
		fmt.Fprintf(os.Stderr, "%d %s/%s/%s: %.0f ms, %.0f of CPU\n", size, c.name, f.name, f.via, 1000*median.wall.Seconds(), 1000*median.cpu.Seconds())
	}
	return costs, nil
}

func (f feature) time(s *stage) (cost, error) {
	busy, began := s.cpu(), time.Now()
	answer, err := f.do(s)
	taken := cost{f, cmp.Or(answer.took, time.Since(began)), s.cpu() - busy, answer.peakKiB}
	if found := strings.Count(answer.text, f.want); err == nil && found != f.count {
		err = fmt.Errorf("the answer holds %q %d times, and not %d:\n%.2000s", f.want, found, f.count, answer.text)
	}
	return taken, err
}

func (c scene) report(stdout io.Writer, usual, large []cost) {
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d and %d %s\tthrough\tms\t\tratio\tCPU ms\t\tratio\tpeak MB\t\tratio\n", c.usual, 10*c.usual, c.name)
	pair := func(a, b, unit float64) string {
		if a == 0 {
			return "\t\t\t"
		}
		return fmt.Sprintf("\t%.0f\t%.0f\t%.1f", a/unit, b/unit, b/a)
	}
	for i, a := range usual {
		b := large[i]
		fmt.Fprint(table, a.name, "\t", a.via, pair(float64(a.wall), float64(b.wall), 1e6), pair(float64(a.cpu), float64(b.cpu), 1e6),
			pair(float64(a.peakKiB), float64(b.peakKiB), 1e6/1024), "\n")
	}
	fmt.Fprintln(table)
	_ = table.Flush()
}
