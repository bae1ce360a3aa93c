package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/broker/provision"
)

const (
	eventStream = "JETHOOK_EVENTS"
	longestLap  = 3 * time.Minute
)

//go:embed bento.yaml
var peerConfig []byte

//go:embed bento_batches.yaml
var peerBatchConfig []byte

// A lap is one contender's turn, with NATS and a receiver of its own.
type lap struct {
	work
	contender string
	programs  programs
	dir       string
	servers   []*process
	js        jetstream.JetStream
	receiver  *receiver
	api       string // where the contender listens, in a lap that calls it
}

func runLap(ctx context.Context, c contender, programs programs) (_ []figure, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestLap)
	defer cancel()
	l := &lap{work: c.work, contender: c.name, programs: programs}
	if l.dir, err = os.MkdirTemp("", "jethook-bench"); err != nil {
		return nil, err
	}
	defer l.close()
	if l.receiver, err = startReceiver(&l.work); err != nil {
		return nil, err
	}
	if err := l.startNATS(ctx); err != nil {
		return nil, err
	}
	for number := range l.webhooks {
		if err := l.putWebhook(ctx, number); err != nil {
			return nil, err
		}
	}
	if err := l.publish(ctx, l.endpoints()); err != nil {
		return nil, err
	}
	return c.time(ctx, l)
}

func (l *lap) putWebhook(ctx context.Context, number int) error {
	_, err := l.js.Publish(ctx, fmt.Sprint("$KV.jethook_webhooks.hook-", number), []byte(l.webhook(number, l.receiver.url)))
	return err
}

func (l *lap) close() {
	if l.js != nil {
		l.js.Conn().Close()
	}
	for _, server := range l.servers {
		server.stop()
	}
	if l.receiver != nil {
		l.receiver.close()
	}
	os.RemoveAll(l.dir)
}

// startNATS returns once the servers hold the streams and buckets.
func (l *lap) startNATS(ctx context.Context) error {
	ports, err := freePorts(2 * l.work.servers)
	if err != nil {
		return err
	}
	clients, routes := ports[:l.work.servers], ports[l.work.servers:]
	for i, port := range clients {
		args := []string{"-js", "-a", "127.0.0.1", "-p", port, "-n", "nats-" + port, "-sd", filepath.Join(l.dir, port)}
		if len(routes) > 1 {
			const route = "nats://127.0.0.1:"
			args = append(args, "--cluster_name", "bench", "--cluster", route+routes[i], "--routes", route+strings.Join(routes, ","+route))
		}
		server, err := startProcess(ctx, []string{}, l.programs.server, args...)
		if err != nil {
			return err
		}
		l.servers = append(l.servers, server)
	}
	conn, err := nats.Connect("127.0.0.1:"+clients[0], nats.RetryOnFailedConnect(true), nats.ReconnectWait(10*time.Millisecond), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	if l.js, err = jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(256)); err != nil {
		return err
	}
	return until(ctx, func(ctx context.Context) error {
		_, err := provision.Ensure(ctx, l.js, "", provision.Limits{Replicas: len(clients)})
		return err
	})
}

func freePorts(count int) (ports []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// until tries again and again, for as long as the lap may last.
func until(ctx context.Context, try func(context.Context) error) error {
	for {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		err := try(brief)
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// publish stores messages as fast as NATS takes them.
func (l *lap) publish(ctx context.Context, messages []*nats.Msg) error {
	for _, message := range messages {
		if _, err := l.js.PublishMsgAsync(message, jetstream.WithStallWait(time.Minute)); err != nil {
			return err
		}
	}
	select {
	case <-l.js.PublishAsyncComplete():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// start starts the contender.
func (l *lap) start(ctx context.Context) (*process, error) {
	roots, config := filepath.Join(l.dir, "roots.pem"), filepath.Join(l.dir, "bento.yaml")
	source := peerConfig
	if l.batch > 0 {
		source = peerBatchConfig
	}
	if err := errors.Join(os.WriteFile(roots, l.receiver.certificate, 0o600), os.WriteFile(config, source, 0o600)); err != nil {
		return nil, err
	}
	variables := []string{"NATS_URL=" + l.js.Conn().ConnectedUrl(), "RECEIVER_URL=" + l.receiver.url + "/0", "SSL_CERT_FILE=" + roots, "HOME=" + l.dir}
	if l.exports {
		variables = append(variables, "OTEL_EXPORTER_OTLP_ENDPOINT="+l.receiver.url, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
	}
	if l.tenants {
		variables = append(variables, "JETHOOK_EGRESS_CUSTOMER_ALLOW=127.0.0.0/8")
	}
	if l.api != "" {
		variables = append(variables, "JETHOOK_HTTP_TOKEN="+apiToken)
	}
	switch l.contender {
	case bareHandler:
		return startProcess(ctx, variables, l.programs.self, bareHandler, l.api)
	case bare:
		return startProcess(ctx, variables, l.programs.self, "bare", "-receiver", l.receiver.url, "-secret", l.secret(),
			fmt.Sprint("-consumers=", l.webhooks), fmt.Sprint("-queue-each=", l.queueEach), fmt.Sprint("-in-flight=", l.inFlight()), fmt.Sprint("-batch=", l.batch))
	case peer:
		return startProcess(ctx, variables, l.programs.peer, "-c", config)
	default:
		return startProcess(ctx, variables, l.programs.dispatcher, "serve", "--http", cmp.Or(l.api, "127.0.0.1:0"))
	}
}

// startWaiting starts the contender, and returns once it has asked for events.
func (l *lap) startWaiting(ctx context.Context) (*process, error) {
	contender, err := l.start(ctx)
	if err != nil {
		return nil, err
	}
	return contender, until(ctx, func(ctx context.Context) error {
		stream, err := l.js.Stream(ctx, eventStream)
		if err != nil {
			return err
		}
		if stream.CachedInfo().State.Consumers < l.webhooks {
			return errors.New("some webhooks never got their consumers")
		}
		waiting := errors.New("the contender never asked for events")
		for consumer := range stream.ListConsumers(ctx).Info() {
			if consumer.NumWaiting > 0 {
				waiting = nil
			}
		}
		return waiting
	})
}

// errStalled says that the bare loop has stopped pulling. A race in nats.go's Consume does
// that now and then, for 30 seconds, which would flatter whatever is compared with it.
var errStalled = errors.New("the bare loop stalled")

// await returns once the receiver has every delivery.
func (l *lap) await(contender *process, count *count) error {
	for before := int64(-1); ; {
		select {
		case <-count.done:
			return nil
		case <-contender.exited:
			return fmt.Errorf("after %d of %d deliveries, %w", count.delivered.Load(), l.deliveries(), contender.failure)
		case <-time.After(2 * time.Second):
		}
		delivered := count.delivered.Load()
		if l.contender == bare && delivered > 0 && delivered == before {
			return errStalled
		}
		before = delivered
	}
}

func (l *lap) serverSeconds() (total float64) {
	for _, server := range l.servers {
		total += server.usage().cpuSeconds
	}
	return total
}
