package config

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/sql"
)

// lower turns WITH (...) FORMAT ... ENCODE ... into the properties that CREATE STREAM would have.
func (r *resolver) lower(ctx context.Context, s *Stream) (lowered []*entry) {
	create, clause := s.decl.Create, s.decl.Create.Format
	role := Source
	if create.Object == sql.Sink {
		role = Sink
	}
	st, with := r.takeStructure(r.entries(ctx, create.With))
	for _, e := range []*entry{st.kind, st.extension, st.format} {
		if e != nil {
			r.problems.Errorf(e.keyAt, "'%s' cannot be used beside a FORMAT clause", e.key).
				Hintf("remove it: the statement, its connector and its ENCODE say the same")
		}
	}
	if extension := r.take(&with, "connector"); extension != nil {
		r.connect(s, role, structure{extension: extension, format: keyword("format", clause.Encode)})
	} else {
		s.Role = role
		r.problems.Errorf(create.Name.Span,
			"missing field 'connector'").Hintf("add, for example, connector = 'kafka' to WITH")
	}
	s.id.role = role
	own := r.scope(s.id)

	misplaced := false
	for _, e := range with {
		if r.isEncodeOption(s.id, e.key) {
			if hide(e.valueAt); !misplaced {
				r.refuseMisplaced(create.Object, e)
			}
			misplaced = true
			continue
		}
		if _, ok := r.everything().find(e.key, false); !ok || has(own, s.id.extension+"."+e.key) && !has(own, e.key) {
			e.key = withPrefix(s.id.extension, e.key)
		}
		lowered = append(lowered, e)
	}
	for _, e := range r.entries(ctx, clause.Options) {
		found, _ := own.find(e.key, false)
		switch prefixed := withPrefix(s.id.format, e.key); {
		case found.def == appendOnly.Def():
		case !has(own, prefixed) && (found.def != nil || has(own, s.id.extension+"."+e.key)):
			hide(e.valueAt)
			r.problems.Errorf(e.keyAt, "'%s' is not a FORMAT ENCODE option", e.key).Hintf("move it to the WITH clause")
			continue
		default:
			e.key = prefixed
		}
		lowered = append(lowered, e)
	}

	lowered = append(lowered, keyword(envelope.Def().Key, clause.Envelope))
	if clause.KeyEncode.Name != "" {
		lowered = append(lowered, keyword(keyFormat.Def().Key, clause.KeyEncode))
	}
	for _, include := range create.Includes {
		lowered = append(lowered, lowerInclude(s.id.extension, include))
	}
	if key := create.PrimaryKey; len(key) > 0 {
		e := keyword(primaryKey.Def().Key, key[0])
		e.text = strings.Join(names(key, func(column sql.Ident) string { return column.Name }), ",")
		lowered = append(lowered, e)
	}
	return lowered
}

func has(s *scope, key string) bool {
	_, ok := s.find(key, false)
	return ok
}

// withPrefix puts a key under an extension or format, unless it is there already.
func withPrefix(name, key string) string {
	if name == "" || strings.HasPrefix(strings.ToLower(key), name+".") {
		return key
	}
	return name + "." + key
}

// keyword returns the entry that a word of the statement stands for.
func keyword(key string, word sql.Ident) *entry {
	return &entry{key: key, text: strings.ToLower(word.Name), keyAt: word.Span, valueAt: word.Span, layer: sqlLayer}
}

func lowerInclude(extension string, include *sql.Include) *entry {
	e := keyword("", include.What)
	column := "_rw_" + extension + "_" + e.text
	if include.Header != "" {
		kind := strings.ToLower(include.Type.Name)
		column += strings.TrimSuffix("_"+include.Header+"_"+kind, "_")
		e.text += ":" + include.Header + ":" + cmp.Or(kind, "bytea")
	}
	e.key = "include." + cmp.Or(include.As.Name, column)
	return e
}

// isEncodeOption reports whether a key in WITH is some format's option, and not the connector's.
func (r *resolver) isEncodeOption(id scopeID, key string) bool {
	id.format = ""
	if own := r.scope(id); has(own, key) || has(own, id.extension+"."+key) {
		return false
	}
	return slices.ContainsFunc(r.reg.Formats, func(format *connector.Format) bool {
		return has(r.everything(), withPrefix(format.Name, key))
	})
}

func (r *resolver) refuseMisplaced(object sql.Object, e *entry) {
	r.problems.Errorf(e.keyAt, `FORMAT ENCODE option '%s' should not be specified in the WITH clause. `+
		`Please move it to the FORMAT ENCODE clause instead.

Incorrect usage:
CREATE %s ... WITH (..., %[1]s='...') FORMAT ... ENCODE ...;

Correct usage:
CREATE %[2]s ... WITH (...) FORMAT ... ENCODE ... (%[1]s='...');`, strings.ToLower(e.key), object)
}
