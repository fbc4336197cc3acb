package operators_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
)

// A traceScenario is one line of a file of recordings.
type traceScenario struct {
	traceFlow
	Name     string
	Demand   [][2]int64
	CancelAt *traceMillis
	Ordered  bool
	Want     *struct {
		Signals       []traceSignal
		Subscriptions int
	}

	place string // file and line
	text  string
}

type traceFlow struct {
	Source   traceSource
	Pipeline tracePipeline
}

type traceSource struct {
	Interval traceMillis
	First    *traceMillis
	Scripts  []traceScript
}

type traceScript struct {
	Values [][2]int64
	End    string
	EndAt  traceMillis
}

type tracePipeline []traceOp

type traceOp struct {
	Op, Fn, Strategy string
	N                int
	K, Value         int64
	Values           []int64
	Ms, Step         traceMillis
	MaxMs            *traceMillis
	On, To           traceKind
	Transient        bool
	Flow, Third      *traceFlow
	Readers          []tracePipeline
	Pipeline         tracePipeline
}

type traceMillis int64

func (ms traceMillis) duration() time.Duration { return time.Duration(ms) * time.Millisecond }

type traceSignal struct {
	at    time.Duration
	name  string
	value int64
	kind  traceKind
}

func (s *traceSignal) UnmarshalJSON(text []byte) error {
	var at traceMillis
	var detail json.RawMessage
	fields := []any{&at, &s.name, &detail}
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}
	s.at = at.duration()
	switch {
	case s.name == "next" && len(fields) == 3:
		return json.Unmarshal(detail, &s.value)
	case s.name == "error" && len(fields) == 3:
		return json.Unmarshal(detail, &s.kind)
	case s.name == "complete" && len(fields) == 2:
		return nil
	}
	return fmt.Errorf("unknown signal %s", text)
}

func (s *traceSignal) String() string {
	text := fmt.Sprintf("%v ms %s", float64(s.at)/float64(time.Millisecond), s.name)
	switch s.name {
	case "next":
		return fmt.Sprint(text, " ", s.value)
	case "error":
		return fmt.Sprint(text, " ", s.kind)
	}
	return text
}

// parseTraces returns the scenarios of the good lines, and an error for the rest.
func parseTraces(path, text string) ([]traceScenario, error) {
	var scenarios []traceScenario
	var errs []error
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		s := traceScenario{Ordered: true, place: fmt.Sprintf("%s:%d", path, i+1), text: strings.TrimSpace(line)}
		if s.text == "" {
			continue
		}
		if err := s.parse(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.place, err))
		} else {
			scenarios = append(scenarios, s)
		}
	}
	if len(scenarios)+len(errs) == 0 {
		return nil, fmt.Errorf("%s: no scenarios", path)
	}
	return scenarios, errors.Join(errs...)
}

func (s *traceScenario) parse() error {
	if err := json.Unmarshal([]byte(s.text), s); err != nil {
		return err
	}
	if s.Want == nil {
		return errors.New(`"want" is missing`)
	}
	err := s.rehearse()
	if refusal, ok := errors.AsType[*flux.PanicError](err); ok {
		return fmt.Errorf("%v", refusal.Value)
	}
	return err
}

// rehearse builds every part of a flow, even one that a run would not reach. Like
// the operators, the builders refuse a bad description by panicking.
func (f *traceFlow) rehearse() (err error) {
	defer flux.Recover(&err)
	f.build(0)
	for ops := slices.Clone(f.Pipeline); len(ops) > 0; ops = ops[1:] {
		op := ops[0]
		op.build(0)
		ops = append(ops, op.Pipeline...)
		for _, flow := range []*traceFlow{op.Flow, op.Third} {
			if flow != nil {
				flow.Source.build(0)
				ops = append(ops, flow.Pipeline...)
			}
		}
		ops = append(ops, slices.Concat(op.Readers...)...)
	}
	return nil
}

const traceSampleLine = `{"name":"sample","source":{"interval":10},"pipeline":[{"op":"take","n":1}],` +
	`"demand":[[0,-1]],"want":{"signals":[[10,"next",0],[10,"complete"]],"subscriptions":1}}`

func TestTraceFileMayHaveBlankLinesCRLFAndBOM(t *testing.T) {
	scenarios, err := parseTraces("f", "\uFEFF"+traceSampleLine+"\r\n\r\n \n"+traceSampleLine)
	require.NoError(t, err)
	require.Len(t, scenarios, 2)
	assert.Equal(t, "f:4", scenarios[1].place)
	for _, scenario := range scenarios {
		scenario.verify(t)
	}
}

func TestTraceFileMustHaveScenarios(t *testing.T) {
	_, err := parseTraces("f", "\r\n")
	assert.EqualError(t, err, "f: no scenarios")
}

func TestBadTraceLineIsNamed(t *testing.T) {
	const take = `"take","n":1`
	for _, c := range []struct{ old, new, want string }{
		{`}}`, `}`, "unexpected end of JSON input"},
		{`"want"`, `"wish"`, `"want" is missing`},
		{`"complete"`, `"done"`, `unknown signal [10,"done"]`},
		{`"interval":10`, ``, `a source needs "interval" or "scripts"`},
		{`"interval":10`, `"scripts":[{"end":"stop"}]`, `unknown end "stop"`},
		{take, `"join"`, `unknown op "join"`},
		{take, `"groupBy","k":2,"pipeline":[{"op":"join"}]`, `unknown op "join"`},
		{take, `"flatMap","flow":{"source":{"interval":1},"pipeline":[{"op":"join"}]}`, `unknown op "join"`},
		{take, `"flatMap"`, `flatMap needs a "flow"`},
		{take, `"map","fn":"square"`, `unknown mapping "square"`},
		{take, `"map","fn":"mod"`, `map needs a positive "k"`},
		{take, `"filter","fn":"odd"`, `unknown predicate "odd"`},
		{take, `"retryWhen","strategy":"never"`, `unknown strategy "never"`},
		{take, `"buffer"`, "operators.Buffer: size must be positive, got 0"},
	} {
		bad := strings.Replace(traceSampleLine, c.old, c.new, 1)
		scenarios, err := parseTraces("f", traceSampleLine+"\n"+bad+"\n"+traceSampleLine)
		assert.EqualError(t, err, "f:2: "+c.want)
		assert.Len(t, scenarios, 2, "the good lines are kept")
	}
}
