package bus_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/event"
)

const traceParent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

func message(header nats.Header) bus.Message {
	return bus.Message{
		Subject: "jethook.events.failed.billing.eu", Header: header, Data: []byte(`{"job_id":7,"payload":{"a": 1}}`),
		Sequence: 3, Stored: time.Date(2027, 3, 4, 5, 6, 7, 0, time.UTC),
	}
}

func TestReadFillsInFromTheMessage(t *testing.T) {
	const id = "0b7d1c52-6a1e-4f0a-9c33-5d2e8f41a7b6"
	m := message(nats.Header{"nats-msg-id": {id}})
	view, _, err := new(bus.Reader).Read(m)
	must(t, err)
	if view.ID() != id || view.Queue() != "billing.eu" || view.Type() != event.Failed || !view.Timestamp().Equal(m.Stored) || !view.HasPayload() {
		t.Errorf("got %s", view.JSON())
	}
}

func TestReadRefusesMalformedMessages(t *testing.T) {
	for _, c := range []struct{ subject, body, want string }{
		{"jethook.events.dead.a", `{"job_id":1,"queue_name":"b"}`, "queue_name"},
		{"jethook.events.dead.a", `{"job_id":1,"event_type":"failed"}`, "event_type"},
		{"jethook.events.dead.100%", `{"job_id":1}`, "%25"},
		{"jethook.events.ded.a", `{"job_id":1}`, "subject"},
		{"jethook.events.dead", `{"job_id":1}`, "subject"},
		{"other.events.dead.a", `{"job_id":1}`, "subject"},
	} {
		_, _, err := new(bus.Reader).Read(bus.Message{Subject: c.subject, Data: []byte(c.body)})
		wantError(t, err, c.want)
	}
}

func TestReadWithholdsEncryptedPayloads(t *testing.T) {
	for _, c := range []struct {
		header    nats.Header
		queues    []string
		encrypted bool
	}{
		{nats.Header{"Jethook-Encrypted": {"true"}}, nil, true},
		{nats.Header{"jethook-encrypted": {"True"}}, nil, true},
		{nats.Header{"JETHOOK-ENCRYPTED": {"false", "yes"}}, nil, true},
		{nats.Header{"Jethook-Encrypted": {"False"}}, []string{"billing"}, false},
		{nil, []string{"billing.eu"}, true},
	} {
		reader := bus.Reader{EncryptedQueues: c.queues}
		view, _, err := reader.Read(message(c.header))
		if err != nil || view.HasPayload() == c.encrypted || reader.Encrypted(message(c.header)) != c.encrypted {
			t.Errorf("%v, %q: got %s, %v", c.header, c.queues, view.JSON(), err)
		}
	}
}

func TestAMalformedEventIsEncryptedWhereverItNamesItsQueue(t *testing.T) {
	reader := bus.Reader{EncryptedQueues: []string{"payments"}}
	for subject, body := range map[string]string{
		"jethook.events.failed.default": `{"job_id":"1","queue_name":"payments","payload":"card"}`,
		"jethook.events.faild.payments": `{"job_id":"1","payload":"card"}`,
	} {
		m := bus.Message{Subject: subject, Data: []byte(body)}
		if _, _, err := reader.Read(m); err == nil || !reader.Encrypted(m) {
			t.Errorf("%s: %v, encrypted %t", subject, err, reader.Encrypted(m))
		}
	}
}

func TestReadLimitsThePayload(t *testing.T) {
	view, _, err := (&bus.Reader{MaxPayloadSize: 6}).Read(message(nil))
	if note, _ := view.Metadata("payload_truncated"); err != nil || view.HasPayload() || note != "Payload size 7 exceeded limit 6" {
		t.Errorf("got %s, %v", view.JSON(), err)
	}
}

func TestReadPassesOnOnlyAValidTrace(t *testing.T) {
	for _, c := range []struct{ sent, want bus.Trace }{
		{bus.Trace{Parent: traceParent, State: "a=1,b=2"}, bus.Trace{Parent: traceParent, State: "a=1,b=2"}},
		{bus.Trace{Parent: traceParent, State: "a=\x001"}, bus.Trace{Parent: traceParent}},
		{bus.Trace{Parent: "01" + traceParent[2:] + "-\x00more"}, bus.Trace{Parent: traceParent}},
		{bus.Trace{Parent: strings.Repeat("z", 55), State: "a=1"}, bus.Trace{}},
		{bus.Trace{State: "a=1"}, bus.Trace{}},
	} {
		_, got, err := new(bus.Reader).Read(message(nats.Header{"Traceparent": {c.sent.Parent}, "TRACESTATE": {c.sent.State}}))
		if err != nil || got != c.want {
			t.Errorf("%q: got %q, %v", c.sent, got, err)
		}
	}
}

func TestReadAllocatesNothingOfItsOwn(t *testing.T) {
	view, err := job("1", "q").View()
	must(t, err)
	m := bus.Message{Subject: "jethook.events.dead.q", Header: nats.Header{"Nats-Msg-Id": {view.ID()}}, Data: view.JSON()}
	var reader bus.Reader
	scanning := testing.AllocsPerRun(1000, func() { _, _ = event.Read(m.Data, event.Origin{Type: event.Dead, Queue: "q"}) })
	reading := testing.AllocsPerRun(1000, func() { _, _, _ = reader.Read(m) })
	if reading > scanning {
		t.Errorf("Read allocates %v times, and the scan alone %v", reading, scanning)
	}
}
