package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/checkpoint"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// LostState is why an edited app does not start: saved state belongs to none of its queries.
type LostState struct{ Operators []string }

func (l *LostState) Error() string {
	return "this app no longer has the queries that some of its saved state belongs to:\n  " + strings.Join(l.Operators, "\n  ") +
		"\nsee `eventflux state plan`; then run with --drop-state to lose only that, or with --fresh to start again"
}

// recover opens the state folder, and decides what this run goes on from.
func (e *Engine) recover() error {
	e.resumed, e.operators = &checkpoint.Manifest{}, Operators(e.app)
	e.logged, e.rowEncoders = map[*plan.Stream]*logBudget{}, map[*vec.Field]connector.Encoder{}
	// What has come through a pipe cannot be read again, so state is of no use to a later run unless the
	// user says that it is. Such an app needs no folder, until it has a file to claim or a row to keep.
	e.durable = e.settings.StateDirGiven || !slices.ContainsFunc(e.app.Streams, func(s *plan.Stream) bool {
		return s.Source != nil && s.Config.Source.Name == "stdin"
	})
	claims := slices.ContainsFunc(e.app.Streams, func(s *plan.Stream) bool {
		return s.IsSink() && s.Config.Sink.Delivery == connector.ExactlyOnce
	})
	if !e.durable && !claims {
		return nil
	}

	var err error
	if e.folder, err = checkpoint.Open(e.FS, e.settings.StateDir); err != nil {
		return err
	}
	last := e.folder.Last
	if e.earlier = earlierSinks(last); !last.Resumable || e.settings.Fresh || !e.durable {
		return nil
	}
	if lost := Orphans(last, e.operators); lost != nil && !e.DropState {
		return &LostState{lost}
	}
	e.resumed, e.rejected, e.scriptDone = last, last.Rejected, last.ScriptDone
	if last.ScriptDone {
		e.Log.Info(fmt.Sprintf("resuming from checkpoint %d in %s; --fresh starts again", last.Number, e.settings.StateDir))
	}
	return nil
}

// needFolder opens the state folder of an app that has done without it so far.
func (e *Engine) needFolder() (err error) {
	if e.folder != nil {
		return nil
	}
	if e.folder, err = checkpoint.Open(e.FS, e.settings.StateDir); err != nil {
		return err
	}
	e.earlier = earlierSinks(e.folder.Last)
	return e.folder.Commit(e.manifest(false))
}

// Operators describes each of an app's operators that has state, by the name of that state.
func Operators(app *plan.App) map[string]string {
	described := map[string]string{}
	for node, name := range plan.StateNames(app) {
		described[name] = plan.Describe(node)
	}
	return described
}

// Orphans describes the state in a checkpoint that belongs to none of the given operators.
func Orphans(saved *checkpoint.Manifest, operators map[string]string) (orphans []string) {
	sizes := saved.State.Sizes()
	for _, name := range slices.Sorted(maps.Keys(saved.Operators)) {
		if _, kept := operators[name]; !kept && sizes[name] > 0 {
			target, _, _ := strings.Cut(name, "/")
			orphans = append(orphans, fmt.Sprintf("into %s: %s", target, saved.Operators[name]))
		}
	}
	return orphans
}

// earlierSinks returns what lets a sink know an earlier run's output for its own.
func earlierSinks(last *checkpoint.Manifest) (earlier []checkpoint.Sink) {
	for _, name := range slices.Sorted(maps.Keys(last.Sinks)) {
		if sink := last.Sinks[name]; len(sink.Position) > 0 {
			earlier = append(earlier, sink)
		}
	}
	// A path that an app has not written to for this many runs is as good as somebody else's.
	const runsRemembered = 16
	most := runsRemembered * max(len(earlier), 1)
	earlier = append(earlier, last.Earlier...)
	return earlier[:min(len(earlier), most)]
}
