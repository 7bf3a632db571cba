// Package kafka is all that the producer and the consumer need of the brokers: topics with safe
// settings, reads between two offsets, and fenced transactions.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qvdelta/qvdelta/internal/config"
)

const (
	connectTimeout = 5 * time.Second
	// patience is how long work may go without any progress before it fails and is reported.
	patience = 30 * time.Second
)

// Cluster is a connection to the brokers, shared by all tables.
type Cluster struct {
	settings config.Kafka
	options  []kgo.Opt
	client   *kgo.Client
}

// Connect reaches the configured brokers, or, if there are none, the embedded broker whose client
// options are given.
func Connect(ctx context.Context, settings config.Kafka, embedded []kgo.Opt) (*Cluster, error) {
	options := embedded
	if len(settings.Brokers) > 0 {
		var err error
		if options, err = security(settings); err != nil {
			return nil, err
		}
		options = append(options, kgo.SeedBrokers(settings.Brokers...))
	}
	c := &Cluster{settings: settings, options: slices.Concat(options, []kgo.Opt{
		kgo.ClientID("qvdelta"),
		kgo.DialTimeout(connectTimeout),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return 20 * time.Millisecond << min(tries, 6) }),
	})}
	var err error
	if c.client, err = c.NewClient(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := c.client.Ping(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("cannot reach %s: %w; %s", c, err, connectFix(err))
	}
	return c, nil
}

// NewClient returns a client of its own, for a transaction or a group.
func (c *Cluster) NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.options, options)...)
}

// Close ends the shared connection.
func (c *Cluster) Close() { c.client.Close() }

func (c *Cluster) embedded() bool { return len(c.settings.Brokers) == 0 }

func (c *Cluster) String() string {
	if c.embedded() {
		return "the embedded broker"
	}
	return "Kafka at " + strings.Join(c.settings.Brokers, ", ")
}

func connectFix(err error) string {
	switch text := err.Error(); {
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "check the mechanism, user and password under kafka.sasl"
	case strings.Contains(text, "x509:"), strings.Contains(text, "tls:"):
		return "check ca, cert, key and server_name under kafka.tls"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), strings.Contains(text, "TLS"), strings.Contains(text, "SASL"):
		return "check that kafka.tls and kafka.sasl match this listener"
	}
	return "check kafka.brokers, and that the broker is running"
}

// Explain says what was being done, and the next step where there is a known one.
func (c *Cluster) Explain(doing string, err error) error {
	fix := ""
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.TransactionalIDAuthorizationFailed),
		errors.Is(err, kerr.GroupAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		fix = "; grant this Kafka user the ACLs listed in docs/security.md"
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		fix = "; another producer took this table over, or this one was paused for too long"
	case errors.Is(err, kerr.InvalidReplicationFactor):
		fix = "; lower kafka.replication to the number of brokers"
	case errors.Is(err, context.DeadlineExceeded):
		fix = "; check that " + c.String() + " is up"
	}
	return fmt.Errorf("cannot %s: %w%s", doing, err, fix)
}

// retry repeats an attempt while it fails in a way that passes, such as a change of leader.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := attempt(ctx)
		if err == nil || !kerr.IsRetriable(err) && !kgo.IsRetryableBrokerErr(err) && !errors.Is(err, errNotYet) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (%w)", err, ctx.Err())
		case <-time.After(pause):
		}
	}
}

var errNotYet = errors.New("a transaction is still open on it")
