package bullmq

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func at(millis uint64, entries int64) position { return position{entryID{millis: millis}, entries} }

// pageOf reads up to two entries after an id, from a stream whose entry n has the
// id n-0 and which holds those from first through last.
func pageOf(first, last, after uint64) page {
	read := page{first: entryID{millis: first}, removed: int64(first - 1), end: at(last, int64(last))}
	for n := max(first, after+1); n <= last && len(read.entries) < 2; n++ {
		read.entries = append(read.entries, entry{id: entryID{millis: n}})
	}
	return read
}

func TestAdvance(t *testing.T) {
	for name, c := range map[string]struct {
		from     position
		read     page
		next     position
		trimmed  int64
		replaced bool
	}{
		"no stream yet":              {next: position{}},
		"nothing new":                {at(5, 5), pageOf(1, 5, 5), at(5, 5), 0, false},
		"a part of the rest":         {at(5, 5), pageOf(1, 9, 5), at(7, 7), 0, false},
		"trimmed up to the position": {at(5, 5), pageOf(6, 9, 5), at(7, 7), 0, false},
		"trimmed past it":            {at(5, 5), pageOf(9, 20, 5), at(10, 10), 3, false},
		"trimmed to nothing":         {at(5, 5), page{removed: 9, end: at(9, 9)}, at(9, 9), 4, false},
		"deleted":                    {at(5, 5), page{}, position{}, 0, true},
		"restored from a backup":     {at(5, 5), pageOf(1, 3, 5), at(3, 3), 0, true},
		"deleted and refilled": {
			at(5, 5), page{entries: []entry{{id: entryID{millis: 20}}}, first: entryID{millis: 20}, end: at(30, 11)}, at(20, 1), 0, true,
		},
	} {
		if next, trimmed, replaced := c.from.advance(c.read); next != c.next || trimmed != c.trimmed || replaced != c.replaced {
			t.Errorf("%s: got %v, %d trimmed, replaced %v", name, next, trimmed, replaced)
		}
	}
}

// entriesOf reads words such as "waiting/active", an event and its prev, as one job's entries.
func entriesOf(words string) (entries []entry) {
	for i, word := range strings.Fields(words) {
		name, prev, _ := strings.Cut(word, "/")
		entries = append(entries, entry{id: entryID{millis: uint64(i + 1)}, event: name, prev: prev, jobID: "1"})
	}
	return entries
}

func TestTranslateWithoutAJobsEarlierEntries(t *testing.T) {
	for _, c := range []struct {
		entries string
		job     *job
		want    string
	}{
		{"delayed", &job{AttemptsMade: 4}, "[failed:4 retried:4]"},
		{"delayed", &job{}, "[]"},
		{"delayed", nil, "[]"},
		{"active waiting/active", &job{AttemptsMade: 2}, "[started: failed:2 retried:2]"},
		{"active waiting/failed", &job{AttemptsMade: 1}, "[started: failed:1 retried:1]"}, // as older BullMQ writes a retry
		{"waiting/active stalled", &job{AttemptsMade: 1}, "[failed: retried:]"},
		{"failed/active retries-exhausted removed/failed", &job{AttemptsMade: 3, FinishedOn: 9}, "[failed:3 dead:3]"},
		{"progress duplicated waiting/delayed removed/wait", nil, "[cancelled:]"},
	} {
		var got []string
		for _, e := range newTranslator("q", "").translate(entriesOf(c.entries), map[string]*job{"1": c.job}) {
			got = append(got, string(e.Type)+":"+e.Metadata["attempt"])
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s with %+v: got %s, want %s", c.entries, c.job, got, c.want)
		}
	}
}

func TestOnlyAFailureAfterARetryByHandIsOne(t *testing.T) {
	for _, c := range []struct {
		atRetry, later int // attempts made
		want           string
	}{{2, 2, "[started]"}, {2, 3, "[started failed retried]"}, {0, 0, "[started]"}, {0, 1, "[started failed retried]"}} {
		translator, entries := newTranslator("q", ""), entriesOf("added active delayed active failed/active waiting/failed active delayed")
		translator.translate(entries[:5], map[string]*job{"1": {AttemptsMade: 2, FinishedOn: 9}})
		translator.translate(entries[5:6], map[string]*job{"1": {AttemptsMade: c.atRetry}})
		var got []string
		for _, e := range translator.translate(entries[6:], map[string]*job{"1": {AttemptsMade: c.later}}) {
			got = append(got, string(e.Type))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAJobThatWasPutOffMakesNoRetryAfterARewind(t *testing.T) {
	entries := entriesOf("added active delayed waiting/delayed active")
	for _, later := range []*job{nil, {AttemptsMade: 1}} {
		translator := newTranslator("q", "")
		translator.translate(entries, map[string]*job{"1": {}})
		translator.forgetUpTo(entries[1].id)
		translator.reset()
		if events := translator.translate(entries, map[string]*job{"1": later}); len(events) != 3 {
			t.Errorf("with the job %+v: got %+v, want enqueued and started twice", later, events)
		}
		if translator.forgetUpTo(entries[2].id); len(translator.putOff) > 0 {
			t.Errorf("it still has %v", translator.putOff)
		}
	}
}

func TestATranslatorRemembersABoundedNumberOfJobs(t *testing.T) {
	translator := newTranslator("q", "")
	for i := range 3 * maxTracked {
		translator.history(fmt.Sprint(i))
	}
	if tracked := len(translator.recent) + len(translator.former); tracked > 2*maxTracked {
		t.Errorf("it has %d", tracked)
	}
}

// Whatever a job's hash holds, its entries make valid events with different ids.
func FuzzTranslate(f *testing.F) {
	f.Add("added active delayed active failed", 2, int64(1), int64(5), `["Error: a\n    at b"]`, `{"a":1}`, "send")
	f.Add("waiting/active stalled completed", -1, int64(-9), int64(0), `{`, `{`, "\xff\x00")
	f.Fuzz(func(t *testing.T, words string, attempts int, processed, finished int64, stacks, data, text string) {
		jobs := map[string]*job{"1": {Name: text, FailedReason: text, AttemptsMade: attempts, ProcessedOn: processed, FinishedOn: finished, Stacktraces: stacks, Data: data}}
		seen := map[string]bool{}
		for _, e := range newTranslator("q", "").translate(entriesOf(words), jobs) {
			if _, err := (&queue{stream: stream{maxPayloadSize: 100}}).encode(e); err != nil || seen[e.ID] {
				t.Errorf("%+v: repeated %v, %v", e, seen[e.ID], err)
			}
			seen[e.ID] = true
		}
	})
}

func FuzzEntryID(f *testing.F) {
	f.Add("1804161600000-3")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := parseEntryID(text); err == nil {
			if again, err := parseEntryID(id.String()); again != id || err != nil || int64(id.millis) < 0 {
				t.Errorf("%q is %v, and then %v, %v", text, id, again, err)
			}
		}
	})
}

// A stored position reads back as it was, whatever text it came from.
func FuzzPosition(f *testing.F) {
	f.Add(`{"id":"1804161600000-3","entries":7}`)
	f.Fuzz(func(t *testing.T, text string) {
		var stored, again position
		if json.Unmarshal([]byte(text), &stored) != nil {
			return
		}
		written, err := json.Marshal(stored)
		if err != nil || json.Unmarshal(written, &again) != nil || again != stored {
			t.Errorf("%q was written as %s, %v", text, written, err)
		}
	})
}

func TestPagesShrinkForLargeEntriesAndGrowAgain(t *testing.T) {
	size := newPageSize()
	var got []int
	for _, bytes := range []int{100, 100, 100, 1 << 20, 100 << 20, 100, 100} {
		size.adapt(slices.Repeat([]entry{{size: bytes}}, size.entries), nil)
		got = append(got, size.entries)
	}
	if want := []int{64, 256, 1000, 8, 2, 16, 64}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
