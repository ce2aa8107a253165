// Package avro declares the Avro format. Its options can be checked and shown; this build cannot read or
// write it.
package avro

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/schemas"
	"github.com/eventflux-go/eventflux/option"
)

var (
	schema = schemas.Declare("avro")
	inline = checked("avro.schema", "The schema itself. Messages have no header.", "an Avro schema in JSON",
		func(text string) bool { return json.Valid([]byte(text)) })
	subject = option.String("avro.schema.subject", "The registry's subject, in place of the one that the strategy names.")
	version = checked("avro.schema.version", "The subject's version.", "latest or a version's number",
		func(text string) bool {
			n, err := strconv.Atoi(text)
			return text == "latest" || err == nil && n > 0
		}).Default("latest")
	keyMessage = option.String("avro.key.message", "The full name of the key's record.")

	glue = checked("avro.aws.glue.schema_arn", "A schema in AWS Glue.",
		"an ARN such as arn:aws:glue:<region>:<account>:schema/<registry>/<name>",
		func(text string) bool { return strings.HasPrefix(text, "arn:") && strings.Contains(text, ":schema/") })
	accessKey   = option.String("avro.aws.credentials.access_key_id", "An access key, in place of AWS's own chain.")
	secretKey   = option.String("avro.aws.credentials.secret_access_key", "That key's secret.").Secret()
	glueOptions = option.Spec{
		option.String("avro.aws.region", "Glue's region. By default, the ARN's."), accessKey, secretKey,
		option.String("avro.aws.credentials.role.arn", "A role to assume."),
		option.String("avro.aws.endpoint_url", "A server that stands in for Glue."),
	}

	options = slices.Concat(option.Spec{inline}, schema.Spec(), option.Spec{subject, version, keyMessage, glue}, glueOptions)
	maps    = option.Enum("avro.map.handling.mode", "The type that an Avro map becomes.", "map", "jsonb").Default("map")
)

// Format is Avro.
var Format = &connector.Format{
	Name:          "avro",
	Doc:           "Avro values. It needs exactly one of a schema, a location, a registry and a Glue ARN.",
	SourceOptions: slices.Concat(options, option.Spec{maps}),
	SinkOptions:   options,
	Check: func(s connector.Stream) error {
		v := s.Options
		return errors.Join(
			schema.Check(v, inline, glue),
			schemas.Needs(v, schema.Registry, subject, version, keyMessage),
			schemas.Needs(v, glue, glueOptions...),
			schemas.Needs(v, accessKey, secretKey), schemas.Needs(v, secretKey, accessKey),
		)
	},
}

func checked(key, doc, expects string, valid func(string) bool) option.Option[string] {
	return option.New(key, doc, expects, func(text string) (string, error) {
		if !valid(text) {
			return "", errors.New("expected " + expects)
		}
		return text, nil
	})
}
