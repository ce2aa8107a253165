package config

import (
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// DeadLetter has the columns that a dead-letter stream declares, in any order.
var DeadLetter = vec.Schema{
	{Name: "originalEvent", Type: vec.String.Type()},
	{Name: "errorMessage", Type: vec.String.Type()},
	{Name: "errorType", Type: vec.String.Type()},
	{Name: "timestamp", Type: vec.BigInt.Type()},
	{Name: "attemptCount", Type: vec.Int.Type()},
	{Name: "streamName", Type: vec.String.Type()},
}

func errorPolicy(m *merged) ErrorPolicy {
	v := m.values
	p := ErrorPolicy{
		Strategy: strategy.Get(v), LogLevel: logLevels[logLevel.Get(v)], Retry: rowRetry.get(v),
		FailMessage: failMessage.Get(v),
		DLQ:         dlqStream.Get(v), DLQTrace: dlqTrace.Get(v), Fallback: fallback.Get(v), FallbackRetry: dlqRetry.get(v),
	}
	if p.DLQ != "" {
		p.DLQInherited = m.entries[dlqStream.Def().Key].layer == applicationLayer
		if m.entries[strategy.Def().Key] == nil {
			p.Strategy = DLQ
		}
	}
	return p
}

// checkDeadLetters checks each stream's DLQ, and settles the policies that name one.
func (r *resolver) checkDeadLetters(undeclared *merged) {
	queues := map[*Stream]bool{}
	for _, s := range r.config.Streams {
		if s.Role == Table {
			if e := s.entries[strategy.Def().Key]; s.Errors.Strategy == DLQ && e.layer > applicationLayer {
				r.problems.Errorf(e.valueAt, "Tables cannot have the strategy 'dlq' (no DLQ for tables)")
			}
			s.Errors = s.Errors.WithoutDLQ()
		} else if queue := r.findDLQ(&s.Errors, s.merged, "stream '"+s.Name+"'"); queue != nil {
			queues[queue] = true
		}
	}
	if queue := r.findDLQ(&r.config.App.Errors, undeclared, "[application]"); queue != nil {
		queues[queue] = true
	}
	for _, s := range r.config.Streams {
		named := s.entries[dlqStream.Def().Key]
		chosen := s.entries[strategy.Def().Key]
		switch {
		case queues[s]:
			r.checkDeadLetterSchema(s)
			if named != nil && named.layer > applicationLayer {
				r.problems.Errorf(named.keyAt,
					"DLQ stream '%s' cannot have its own DLQ (recursive error handling not allowed)", s.Name).
					Hintf("remove it; dead letters that fail follow 'error.dlq.fallback-strategy'")
			}
			s.Errors = s.Errors.WithoutDLQ()
		case s.Errors.Strategy == DLQ && named == nil && !r.partial:
			r.problems.Errorf(chosen.valueAt, "%sthe strategy 'dlq' needs 'error.dlq.stream'", invalidFor(s.owner)).
				Hintf("declare a dead-letter stream, and name it there")
			s.Errors = s.Errors.WithoutDLQ()
		case s.Errors.DLQ != "" && !s.Errors.sendsToDLQ() && !s.IgnoreParseErrors:
			if named.layer > applicationLayer && named.layer >= chosen.layer && s.sound("error") {
				r.problems.Errorf(named.keyAt, "'error.dlq.stream' has no effect under the strategy '%s'", s.Errors.Strategy).
					Hintf("set 'error.strategy' to 'dlq' or 'retry', or remove it")
			}
			s.Errors = s.Errors.WithoutDLQ()
		}
	}
	if p := &r.config.App.Errors; p.DLQ == "" || !p.sendsToDLQ() {
		*p = p.WithoutDLQ()
	}
}

func (p ErrorPolicy) sendsToDLQ() bool { return p.Strategy == DLQ || p.Strategy == Retry }

// findDLQ returns the stream that a policy names, if any, and puts its declared spelling in the policy.
func (r *resolver) findDLQ(p *ErrorPolicy, m *merged, owner string) *Stream {
	if p.DLQ == "" {
		return nil
	}
	e, queue := m.entries[dlqStream.Def().Key], r.byName[strings.ToLower(p.DLQ)]
	switch {
	case queue != nil && (queue.Role == Internal || queue.Role == Sink):
		p.DLQ = queue.Name
		return queue
	case r.reported[e] || queue == nil && r.mayBeDeclared(p.DLQ):
	case queue == nil:
		r.problems.Errorf(e.valueAt, "DLQ stream '%s' referenced by %s does not exist", p.DLQ, owner).
			Hintf("declare it: CREATE STREAM %s (%s);", p.DLQ, strings.Join(names(DeadLetter, fieldText), ", ")).
			Suggest(p.DLQ, r.streamNames())
	default:
		r.problems.Errorf(e.valueAt, "DLQ stream '%s' is a %v, but must be an internal stream or a sink", p.DLQ, queue.Role)
	}
	r.reported[e] = true
	*p = p.WithoutDLQ()
	return nil
}

func fieldText(f vec.Field) string { return f.Name + " " + f.Type.String() }

func (r *resolver) checkDeadLetterSchema(s *Stream) {
	create := s.decl.Create
	if create.Broken {
		return
	}
	if len(create.Columns) != len(DeadLetter) {
		r.problems.Errorf(create.Name.Span, "DLQ stream '%s' has %d fields, but exactly 6 required (%s)",
			s.Name, len(create.Columns), strings.Join(DeadLetter.Names(), ", "))
	}
	present := make([]bool, len(DeadLetter))
	for _, column := range create.Columns {
		i := DeadLetter.Index(column.Name.Name)
		if i < 0 {
			r.problems.Errorf(column.Name.Span, "DLQ stream '%s' has extra field '%s' not in required schema",
				s.Name, column.Name.Name).
				Suggest(column.Name.Name, DeadLetter.Names())
			continue
		}
		if present[i] = true; column.Type != DeadLetter[i].Type {
			r.problems.Errorf(column.Name.Span, "DLQ stream '%s' field '%s' has type %v, expected %v",
				s.Name, DeadLetter[i].Name, column.Type, DeadLetter[i].Type)
		}
	}
	for i, field := range DeadLetter {
		if !present[i] {
			r.problems.Errorf(create.Name.Span, "DLQ stream '%s' missing required field '%s'", s.Name, fieldText(field))
		}
	}
}
