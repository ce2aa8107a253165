package kafka

import (
	"errors"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
)

// The options of both directions. The names under properties. are those of CREATE SOURCE and CREATE SINK.
var (
	brokers = option.New("kafka.brokers", "The brokers to start from.", addressList, parseBrokers).Required().
		Alias("kafka.bootstrap.servers", "properties.bootstrap.server", "properties.bootstrap.servers")
	topic   = option.List("kafka.topic", "The topic. A source may name several.").Required().Alias("topic", "kafka.topics")
	timeout = option.Duration("kafka.timeout", "The time allowed for one request.").Default("30s").
		Alias("properties.sync.call.timeout")

	protocol = property(option.Enum("kafka.security.protocol", "How connections are encrypted and authenticated.",
		"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL").Default("PLAINTEXT"))
	mechanism = option.Enum("kafka.security.mechanism", "The SASL mechanism. By default, `PLAIN`.",
		"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512").Alias("kafka.sasl.mechanism", "properties.sasl.mechanism")
	username = option.String("kafka.security.username", "The SASL user.").
			Alias("kafka.sasl.username", "kafka.username", "properties.sasl.username")
	password = option.String("kafka.security.password", "The SASL password.").Secret().
			Alias("kafka.sasl.password", "kafka.password", "properties.sasl.password")

	caFile = property(option.String("kafka.ssl.ca.location",
		"A PEM file of authorities to trust in place of the system's."))
	certificateFile = property(option.String("kafka.ssl.certificate.location", "A PEM file with the client's certificate."))
	keyFile         = property(option.String("kafka.ssl.key.location", "A PEM file with the client's key."))

	commonOptions = option.Spec{
		brokers, topic, timeout, protocol, mechanism, username, password, caFile, certificateFile, keyFile,
		property(option.Enum("kafka.ssl.endpoint.identification.algorithm",
			"Whether a broker's certificate must have its name.",
			"https", "none").Default("https")),
		property(option.Bool("kafka.enable.ssl.certificate.verification",
			"Verify the brokers' certificates.").Default("true")),
		property(option.String("kafka.client.id", "The name that brokers log for this client.")),
		property(option.Size("kafka.message.max.bytes", "The largest message.")),
		property(option.Duration("kafka.retry.backoff.ms", "The wait before a request is tried again.")),
	}
)

var (
	startMode = option.Enum("kafka.startup.mode", "Where reading starts when there is no checkpoint.", "earliest", "latest").
			Default("earliest").Alias("kafka.auto.offset.reset", "scan.startup.mode")
	startTime = option.Int("kafka.startup.timestamp.millis", "Start at this epoch time when there is no checkpoint.",
		0, math.MaxInt).
		Alias("scan.startup.timestamp.millis")

	sourceOptions = slices.Concat(commonOptions, option.Spec{
		option.String("kafka.consumer.group", "The group that offsets are committed to, for monitoring lag.").
			Default("eventflux-{stream_name}").PerStream().Alias("kafka.group.id", "kafka.consumer.group.id").
			AliasAs("group.id.prefix", func(prefix string) string { return prefix + "-{stream_name}" }),
		startMode, startTime,
		option.Bool("kafka.replicas", "Share the partitions among the group's members: at least once, and for stateless "+
			"queries only.").Default("false"),
		option.Duration("kafka.session.timeout.ms", "How long the group waits for a silent member."),
		property(option.Bool("kafka.enable.auto.commit", "Commit offsets after each checkpoint.").Default("true")),
		property(option.Size("kafka.fetch.min.bytes", "The least that a fetch waits for.")),
		property(option.Size("kafka.fetch.max.bytes", "The most that a fetch returns.")),
		property(option.Duration("kafka.fetch.wait.max.ms", "The longest that a fetch waits.")),
		option.Enum("kafka.type", "The kind of client, which follows from the stream's type.", "consumer"),
	})
)

var (
	key  = option.String("kafka.key", "One key for every message.")
	acks = option.Enum("kafka.acks", "How many replicas must have a message.", "all", "0", "1").Default("all").
		Alias("kafka.producer.acks").AliasAs("kafka.request.required.acks", spellAll).
		AliasAs("properties.request.required.acks", spellAll)
	idempotence = property(option.Bool("kafka.enable.idempotence",
		"Let brokers discard what a retry repeats.").Default("true"))
	delivery = option.Enum("kafka.delivery", "Whether rows are published in a transaction at each checkpoint.",
		connector.ExactlyOnce, connector.AtLeastOnce).Default("exactly-once")

	sinkOptions = slices.Concat(commonOptions, option.Spec{
		key, acks, idempotence, delivery,
		option.Enum("kafka.compression", "How batches are compressed.", "none", "gzip", "snappy", "lz4", "zstd").
			Default("none").Alias("kafka.producer.compression"),
		option.Duration("kafka.linger.ms", "How long a batch waits to fill.").Default("5").
			Alias("kafka.queue.buffering.max.ms", "properties.queue.buffering.max.ms"),
		property(option.Size("kafka.batch.size", "The largest batch.")),
		property(option.Int("kafka.queue.buffering.max.messages", "The most messages that wait to be sent.",
			1, math.MaxInt32)),
		property(option.Duration("kafka.message.timeout.ms", "The time allowed to deliver a message.").Default("30000")),
		property(option.Bool("kafka.allow.auto.create.topics", "Let the brokers create a missing topic.").Default("false")),
		option.Enum("kafka.type", "The kind of client, which follows from the stream's type.", "producer"),
	})
)

// property lets kafka.K be written as properties.K.
func property[T any](o option.Option[T]) option.Option[T] {
	return o.Alias("properties." + strings.TrimPrefix(o.Def().Key, "kafka."))
}

func spellAll(acks string) string {
	if acks == "-1" {
		return "all"
	}
	return acks
}

const addressList = "a list of host:port separated by commas"

func parseBrokers(text string) ([]string, error) {
	addresses := strings.Split(text, ",")
	for i := range addresses {
		addresses[i] = strings.TrimSpace(addresses[i])
		if !strings.Contains(addresses[i], ":") {
			addresses[i] += ":9092"
		}
		host, port, err := net.SplitHostPort(addresses[i])
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host == "" {
			return nil, errors.New("expected " + addressList)
		}
	}
	return addresses, nil
}
