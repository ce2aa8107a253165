package decode

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/option"
)

// Mapping compiles each column's member of a mapping, in column order. It returns nil if the user
// mapped nothing. Once one column is mapped, all must be.
func Mapping[T any](family option.Family, stream connector.Stream, compile func(string) (T, error)) ([]T, error) {
	given := family.Get(stream.Options)
	if len(given) == 0 {
		return nil, nil
	}
	var mistakes []error
	compiled, unmapped := make([]T, len(stream.Schema)), stream.Schema.Names()
	names := slices.Sorted(maps.Keys(given))
	for _, name := range names {
		var err error
		switch i := stream.Schema.Index(name); {
		case i < 0:
			err = fmt.Errorf("stream '%s' has no column '%s'", stream.Name, name)
			if nearest, ok := diag.Nearest(name, stream.Schema.Names()); ok {
				err = fmt.Errorf("%w; did you mean '%s'?", err, nearest)
			}
		case unmapped[i] == "":
			err = fmt.Errorf("column '%s' is mapped twice", stream.Schema[i].Name)
		default:
			compiled[i], err = compile(given[name])
			unmapped[i] = ""
		}
		if err != nil {
			mistakes = append(mistakes, family.Errorf(name, "%w", err))
		}
	}
	if unmapped = slices.DeleteFunc(unmapped, func(name string) bool { return name == "" }); len(unmapped) > 0 {
		mistakes = append(mistakes, family.Errorf(names[0],
			"Cannot mix auto-mapping with explicit mappings: add a mapping for %s", strings.Join(unmapped, ", ")))
	}
	return compiled, errors.Join(mistakes...)
}
