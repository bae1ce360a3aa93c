package event_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/input/textfile"
)

// TestMain seeds the properties. Flags on the command line still win.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

// text has long plain runs, to put each special byte at every place in a word and a block.
var text = rapid.Custom(func(t *rapid.T) string {
	special := rapid.SampledFrom([]string{`"`, `\`, "/", "\n", "\x00", "\x1f", "\x7f", " ", "!", "#", "]", "<&>", "é", "\u2028", "🙂"})
	var built strings.Builder
	for range rapid.IntRange(0, 3).Draw(t, "pieces") {
		built.WriteString(strings.Repeat("x", rapid.IntRange(0, 220).Draw(t, "run")) + special.Draw(t, "special"))
	}
	return built.String()
})

// write spells a decoded value as some publisher might: any spacing, key order and escapes.
func write(t *rapid.T, value any) string {
	var items []string
	space := rapid.SampledFrom([]string{"", "", " ", "\r\n\t"}).Draw(t, "space")
	switch value := value.(type) {
	case string:
		if rapid.IntRange(0, 3).Draw(t, "escape all") == 3 {
			for _, unit := range utf16.Encode([]rune(value)) {
				items = append(items, fmt.Sprintf(`\u%04X`, unit))
			}
			return `"` + strings.Join(items, "") + `"`
		}
	case []any:
		for _, element := range value {
			items = append(items, write(t, element))
		}
		return "[" + space + strings.Join(items, ","+space) + "]"
	case map[string]any:
		var keys []string
		for key := range value {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for _, key := range rapid.Permutation(keys).Draw(t, "order") {
			items = append(items, write(t, key)+space+":"+space+write(t, value[key]))
		}
		return "{" + strings.Join(items, ","+space) + space + "}"
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func values(depth int) *rapid.Generator[any] {
	number := rapid.Map(rapid.StringMatching(`-?(0|[1-9]\d{0,20})(\.\d{1,3})?([eE][+-]?\d)?`), func(s string) any { return json.Number(s) })
	scalar := rapid.OneOf(text.AsAny(), number, rapid.Bool().AsAny(), rapid.Just[any](nil))
	if depth == 0 {
		return scalar
	}
	child := values(depth - 1)
	return rapid.OneOf(rapid.MapOfN(text, child, 0, 3).AsAny(), rapid.SliceOfN(child, 0, 3).AsAny(), scalar)
}

var payloads = values(2)

func decode(t failer, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return value
}

func TestEverySpellingOfAnEventReadsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := map[string]any{
			"event_id":           eventID,
			"job_id":             text.Draw(t, "job"),
			"queue_name":         rapid.StringN(1, 8, -1).Draw(t, "queue"),
			"event_type":         string(rapid.SampledFrom(event.Types).Draw(t, "type")),
			"priority":           string(rapid.SampledFrom(event.Priorities).Draw(t, "priority")),
			"timestamp":          time.Unix(0, rapid.Int64().Draw(t, "time")).UTC().Format(time.RFC3339Nano),
			"processing_time_ms": json.Number(fmt.Sprint(rapid.Int64Min(0).Draw(t, "elapsed"))),
			"error":              map[string]any{"message": text.Draw(t, "message"), "error_type": nil, "details": "d", "retry_attempt": nil},
			"payload":            payloads.Draw(t, "payload"),
			"metadata":           rapid.MapOfN(text, text.AsAny(), 0, 3).Draw(t, "metadata"),
		}
		view, err := event.Read([]byte(write(t, want)), event.Origin{})
		if err != nil {
			t.Fatal(err)
		}
		checkStable(t, view)
		if !reflect.DeepEqual(decode(t, view.JSON()), want) || view.JobID() != want["job_id"] || view.Queue() != want["queue_name"] {
			t.Fatalf("got %s, want %v", view.JSON(), want)
		}
		if view.JobID() != "" {
			again, err := view.Event().View()
			if err != nil || !reflect.DeepEqual(again.Event(), view.Event()) {
				t.Fatalf("%s came back as %s, %v", view.JSON(), again.JSON(), err)
			}
		}
	})
}

func TestReadAgreesWithTheReferenceOnLooseEvents(t *testing.T) {
	likely := map[string][]any{
		"event_id":           {eventID, strings.ToUpper(eventID), ""},
		"job_id":             {"j", json.Number("1.50")},
		"queue_name":         {"invoices", ""},
		"event_type":         {"dead", "DEAD", ""},
		"priority":           {"high", "Low", ""},
		"timestamp":          {"2027-03-04 05:06:07.10", json.Number("1804136767020")},
		"processing_time_ms": {json.Number("12.5"), "7"},
	}
	failures := rapid.MapOfN(rapid.SampledFrom([]string{"message", "error_type", "details", "retry_attempt", "stack"}), values(1), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		members := []string{`"job_id":0`}
		for _, key := range rapid.SliceOfN(rapid.SampledFrom(append(event.Keys(), "other", "payloads")), 0, 8).Draw(t, "keys") {
			value := payloads
			switch {
			case rapid.IntRange(0, 9).Draw(t, "anything") == 9:
			case likely[key] != nil:
				value = rapid.SampledFrom(likely[key])
			case key == "error":
				value = failures.AsAny()
			case key == "metadata":
				value = rapid.MapOfN(text, values(1), 0, 3).AsAny()
			}
			members = append(members, write(t, key)+":"+write(t, value.Draw(t, key)))
		}
		checkRead(t, "{"+strings.Join(members, ",")+"}")
	})
}

func TestScannerAgreesWithTheReferenceOnDamagedText(t *testing.T) {
	damage := rapid.SampledFrom(append([]string{"", "0", "-", ".", "e", "\v"}, pieces...))
	rapid.Check(t, func(t *rapid.T) {
		written := write(t, payloads.Draw(t, "payload"))
		from := len(written) - rapid.IntRange(0, len(written)).Draw(t, "from the end")
		to := min(len(written), from+rapid.IntRange(0, 2).Draw(t, "cut"))
		checkPayload(t, written[:from]+damage.Draw(t, "damage")+written[to:])
	})
}

// checkChildren walks a value, and finds in it what decoding it finds.
func checkChildren(t failer, value event.Value) {
	t.Helper()
	if got, want := string(value.Text()), compact(value).text(); got != want {
		t.Fatalf("the text of %s is %q, want %q", value, got, want)
	}
	children := compact(value).byKey()
	if _, has := children["9"]; !has && value.Child("9") != nil {
		t.Fatalf("%s has a child that is not in it", value)
	}
	for key, want := range children {
		got := value.Child(key)
		if string(got) != string(want) {
			t.Fatalf("%q of %s is %s, want %s", key, value, got, want)
		}
		checkChildren(t, got)
	}
}

func TestChildAgreesWithTheReference(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "b", "", `a"`, `\`, "0"})
	rapid.Check(t, func(t *rapid.T) {
		var members []string
		for _, key := range rapid.SliceOfN(keys, 0, 5).Draw(t, "keys") {
			members = append(members, write(t, key)+":"+write(t, rapid.OneOf(payloads, keys.AsAny()).Draw(t, "value")))
		}
		view, err := event.Read([]byte(withPayload("{"+strings.Join(members, ",")+"}")), origin)
		if err != nil {
			t.Fatal(err)
		}
		checkChildren(t, view.Field("payload"))
	})
}

func FuzzRead(f *testing.F) {
	f.Add(canonical)
	f.Add(`{"job_id":1,"event_id":"00000000-0000-0000-0000-000000000000"}`)
	f.Add(`{"job_id": 1.5, "timestamp": 1804136767020.5, "error": "\ud83d", "payload": [1e3, "\/"], "metadata": {"a": {}}}`)
	f.Add(`{"job_id":"j","payload":{"a":"` + plain(200) + `é\"","a":[{}]},"pay\u006coad":{"a":1,"a":2},"error":{"retry_attempt":"2"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		checkPayload(t, body)
		// The reference knows no byte order marks.
		if text, _ := textfile.Decode([]byte(body)); string(text) == body {
			checkRead(t, body)
		}
		view, err := event.Read([]byte(body), origin)
		if err != nil {
			return
		}
		checkChildren(t, view.JSON())
		checkStable(t, view.LimitPayload(1))
		if fields := compact(view.WithoutPayload().JSON()).byKey(); len(fields) != 10 || fields["payload"] != "null" {
			t.Fatalf("%q gave %s", body, view.JSON())
		}
	})
}
