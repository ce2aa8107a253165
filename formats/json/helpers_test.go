package json

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
)

const testDepth = 16 // as formattest has it

// streamOf is [formattest.Stream], with DECIMAL(6,2) for DECIMAL.
func streamOf(columns string, options option.Values) connector.Stream {
	stream := formattest.Stream(columns)
	stream.Options = options
	for i, field := range stream.Schema {
		if field.Type.Kind == vec.Decimal {
			stream.Schema[i].Type = vec.Type{Kind: vec.Decimal, Precision: 6, Scale: 2}
		}
	}
	return stream
}

func decodingOf(t testing.TB, stream connector.Stream) connector.Decoding {
	t.Helper()
	d, err := Format.Decoding(connector.DecodeConfig{Stream: stream, MaxDepth: testDepth})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func decoderOf(t testing.TB, stream connector.Stream) connector.Decoder {
	t.Helper()
	return decodingOf(t, stream).NewDecoder(slices.Repeat([]connector.Need{connector.NeedNow}, len(stream.Schema)))
}

func sourceOf(columns string, options option.Values) formattest.Source {
	return formattest.Source{Format: Format, Stream: streamOf(columns, options), Need: connector.NeedNow}
}

func read(t testing.TB, source formattest.Source, input string) []formattest.Outcome {
	t.Helper()
	outcomes, err := source.Read(t, strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	return outcomes
}

func padded(s string) []byte { return slices.Grow([]byte(s), connector.Padding) }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
