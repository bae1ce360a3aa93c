package records

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/wait"
)

// PageBytes is the size past which a page takes no more deliveries.
const PageBytes = 192 << 10

// A Lane is one of the two halves of a destination's overflow queue. Each is first in, first out.
type Lane string

const (
	// UnreadLane holds events that have not been pending yet.
	UnreadLane Lane = "unread"
	// RetryLane holds deliveries that gave up their place while they waited.
	RetryLane Lane = "retry"
)

// A LaneID names a lane.
type LaneID struct {
	Webhook     string `json:"webhook"`
	Destination string `json:"destination,omitempty"`
	Lane        Lane   `json:"lane"`
}

// A Tally is an amount of queued deliveries.
type Tally struct {
	Deliveries int64 `json:"deliveries"`
	Bytes      int64 `json:"bytes"`
}

// A Page is deliveries that entered a lane together. It is one message, since
// reading and removing them one by one would be many times slower.
type Page struct {
	LaneID
	// Serial tells an owner the pages that it wrote, and their order.
	Serial uint64 `json:"serial,omitempty"`
	// Start is all that entered the lane before this page, and End includes it.
	Start Tally `json:"start"`
	End   Tally `json:"end"`
	// Due is when the last of them may be tried. Oldest and Newest are their publish times.
	Due    time.Time `json:"due"`
	Oldest time.Time `json:"oldest"`
	Newest time.Time `json:"newest"`
	// Since is the publish time of the first delivery that entered after the lane
	// was last empty. The pages with older ones had all been taken.
	Since time.Time `json:"since,omitzero"`

	Entries []Entry `json:"-"`
	At      PageRef `json:"-"`
}

func (Page) formatVersion() int { return 1 }

// Count is the number of deliveries, whether or not Entries is there.
func (p *Page) Count() int { return int(p.End.Deliveries - p.Start.Deliveries) }

// An Entry is one delivery of a page.
type Entry struct {
	Waiting
	Event []byte `json:"-"`
}

// A PageRef is where a page is stored. The zero PageRef is before the first.
type PageRef struct {
	Sequence uint64
	Stored   time.Time
	outages  uint64
}

func (s *Store) laneSubject(lane LaneID) string {
	return s.namespace.Subject("overflow", Token(lane.Webhook), string(lane.Lane), Token(cmp.Or(lane.Destination, "-")))
}

func (s *Store) overflowSubjects(id string) string {
	return s.namespace.Subject("overflow", Token(id), ">")
}

// fill encodes as many of the entries as fit in the page, and at least one.
func (p *Page) fill(entries []Entry, maxPayload int) ([]byte, error) {
	p.End = p.Start
	limit := min(PageBytes, maxPayload/2)
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // a Search looks for ids as they are
	for _, entry := range entries {
		if body.Len() > 0 && body.Len()+len(entry.Event) > limit {
			break
		}
		entry.Ack, entry.Location, entry.Size = "", Location{}, len(entry.Event)
		entry.Last.Body, entry.Last.Error = Clip(entry.Last.Body, 256), Clip(entry.Last.Error, 512)
		if err := encoder.Encode(entry.Waiting); err != nil {
			return nil, err
		}
		body.Write(entry.Event)
		if p.End.Deliveries++; entry.Attempts > 0 {
			p.Due = wait.Later(p.Due, entry.Due)
		}
		p.Oldest, p.Newest = wait.Sooner(p.Oldest, entry.Began()), wait.Later(p.Newest, entry.Began())
	}
	p.End.Bytes += int64(body.Len())
	return encode(*p, body.Bytes()), nil
}

// NextPage reads the page of a lane that follows another, or fails with ErrNotFound.
func (s *Store) NextPage(ctx context.Context, lane LaneID, after PageRef) (Page, error) {
	outages := s.outages()
	sequence, err := s.verifyPage(ctx, after)
	if err != nil {
		return Page{}, err
	}
	message, err := s.overflow.Next(ctx, s.laneSubject(lane), sequence)
	if err != nil {
		return Page{}, err
	}
	page, err := readPage(message)
	page.At.outages = outages
	return page, err
}

// verifyPage returns a page's sequence, or 0 if the server has lost it in a
// restart, and may have used the sequence again.
func (s *Store) verifyPage(ctx context.Context, page PageRef) (uint64, error) {
	if page.Sequence == 0 || page.outages == s.outages() {
		return page.Sequence, nil
	}
	message, err := s.overflow.Get(ctx, page.Sequence)
	if !message.Stored.Equal(page.Stored) {
		return 0, UnlessNotFound(err)
	}
	return page.Sequence, nil
}

func readPage(message jsapi.Message) (Page, error) {
	page, body, err := decode[Page](message)
	page.At = PageRef{Sequence: message.Sequence, Stored: message.Stored}
	for err == nil && len(body) > 0 {
		var entry Entry
		line, rest, _ := bytes.Cut(body, []byte("\n"))
		if err = unmarshal(line, &entry.Waiting); err != nil || entry.Size < 0 || entry.Size > len(rest) {
			return Page{}, fmt.Errorf("record %s is unreadable: %w", message.Subject, cmp.Or(err, io.ErrUnexpectedEOF))
		}
		entry.Event, body = rest[:entry.Size:entry.Size], rest[entry.Size:]
		page.Entries = append(page.Entries, entry)
	}
	return page, err
}

// RemovePages removes a lane's pages up to one that was read.
func (s *Store) RemovePages(ctx context.Context, lane LaneID, through PageRef) error {
	sequence, err := s.verifyPage(ctx, through)
	if sequence != 0 {
		_, err = s.overflow.Purge(ctx, jetstream.StreamPurgeRequest{Subject: s.laneSubject(lane), Sequence: sequence + 1})
	}
	return err
}

// EraseOverflow removes all of a webhook's lanes.
func (s *Store) EraseOverflow(ctx context.Context, id string) error {
	_, err := s.overflow.Purge(ctx, jetstream.StreamPurgeRequest{Subject: s.overflowSubjects(id)})
	return err
}

// An Extent is the first and the last page of a lane, without their entries.
type Extent struct{ First, Last Page }

// TakeOverLanes fences off the earlier owners of a webhook, and then reads the
// extent of each of its lanes that has pages.
func (s *Store) TakeOverLanes(ctx context.Context, id string) ([]Extent, error) {
	subjects, err := s.overflow.Subjects(ctx, s.overflowSubjects(id))
	if err != nil || len(subjects) == 0 {
		return nil, err
	}
	if err := s.RevokeClaims(ctx, id); err != nil {
		return nil, err
	}
	if subjects, err = s.overflow.Subjects(ctx, s.overflowSubjects(id)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(subjects, func(subject string, _ uint64) bool { return strings.HasPrefix(subject, s.claimSubject(id, "")) })
	var (
		mutex   sync.Mutex
		extents []Extent
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for subject := range subjects {
		group.Go(func() error {
			first, firstErr := headOf(s.overflow.Next(ctx, subject, 0))
			last, lastErr := headOf(s.overflow.Last(ctx, subject))
			if err := cmp.Or(firstErr, lastErr); err != nil {
				return UnlessNotFound(err)
			}
			mutex.Lock()
			defer mutex.Unlock()
			extents = append(extents, Extent{first, last})
			return nil
		})
	}
	err = group.Wait()
	return extents, err
}

func headOf(message jsapi.Message, err error) (Page, error) {
	if err != nil {
		return Page{}, err
	}
	page, _, err := decode[Page](message)
	page.At = PageRef{Sequence: message.Sequence, Stored: message.Stored}
	return page, err
}

// Pages reads the pages of the overflow queues that a search selects. It is for
// people: it may miss a delivery that moves meanwhile.
func (s *Store) Pages(ctx context.Context, search Search) iter.Seq2[Page, error] {
	lane := func(name Lane) string {
		return s.namespace.Subject("overflow", cmp.Or(Token(search.Webhook), "*"), string(name), "*")
	}
	return find(ctx, s.overflow, []string{lane(UnreadLane), lane(RetryLane)}, search, readPage)
}

// Queued is a delivery in the overflow queue of a webhook.
type Queued struct {
	Webhook string
	Entry
}

// Queued yields the deliveries of Pages. There are none where only nodes of 0.1.0 have run.
func (s *Store) Queued(ctx context.Context, search Search) iter.Seq2[Queued, error] {
	return func(yield func(Queued, error) bool) {
		for page, err := range s.Pages(ctx, search) {
			if err != nil {
				if !errors.Is(err, jetstream.ErrStreamNotFound) {
					yield(Queued{}, err)
				}
				return
			}
			for _, entry := range page.Entries {
				if !yield(Queued{page.Webhook, entry}, nil) {
					return
				}
			}
		}
	}
}
