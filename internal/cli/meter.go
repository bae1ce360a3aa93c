package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/jethook/jethook/internal/operations"
)

// A meter shows progress on standard error: one line that is rewritten on a
// terminal, and otherwise a new line now and then.
type meter struct {
	out      io.Writer
	verb     string
	terminal bool
	next     time.Time
	waiting  bool
}

func (a *app) newMeter(verb string) *meter {
	return &meter{out: a.stderr, verb: verb, terminal: isTerminal(a.stderr)}
}

const eraseLine = "\r\x1b[K"

func (m *meter) show(progress operations.Progress) {
	waiting := progress.Waiting != ""
	if time.Now().Before(m.next) && waiting == m.waiting {
		return
	}
	line := fmt.Sprintf("%s %d of %d", m.verb, progress.Total-progress.Remaining(), progress.Total)
	if m.waiting = waiting; waiting {
		line += "; waiting " + safe(progress.Waiting)
	}
	if m.terminal {
		fmt.Fprint(m.out, eraseLine, brief(line, 79))
		m.next = time.Now().Add(100 * time.Millisecond)
	} else {
		fmt.Fprintln(m.out, line)
		m.next = time.Now().Add(2 * time.Second)
	}
}

// finish prints how far the work came, also when it stopped early.
func (a *app) finish(m *meter, progress operations.Progress, summary string, err error) error {
	if m.terminal {
		fmt.Fprint(m.out, eraseLine)
	}
	if err != nil && progress.Total == 0 {
		return err
	}
	if err != nil {
		err = fmt.Errorf("stopped with %d of %d left: %w", progress.Remaining(), progress.Total, err)
	}
	if progress.Waiting = ""; a.wantsJSON() {
		return cmp.Or(err, printJSON(a.stdout, progress))
	}
	if progress.Skipped > 0 {
		summary += fmt.Sprintf("; %d skipped because they were gone, already replayed or filtered out, or their endpoint is removed or has no room", progress.Skipped)
	}
	if err == nil || progress.Done > 0 {
		fmt.Fprintln(a.stdout, summary)
	}
	return err
}
