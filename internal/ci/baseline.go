package ci

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"taintobserver/detect"
)

// Baseline holds the faults of an earlier run. Ids, nodes and times differ from run to run, so it goes by kind and writer. Nil is empty.
type Baseline map[fault]bool

// fault has the taint's key only where no writer is at fault.
type fault struct {
	kind        detect.Kind
	writer, key string
}

func faultOf(f *detect.Finding) fault {
	if f.Culprit != nil {
		return fault{kind: f.Kind, writer: f.Culprit.Writer}
	}
	return fault{kind: f.Kind, key: f.Taint.Key}
}

// Has reports whether the earlier run had the same kind of fault by the same writer.
func (b Baseline) Has(f *detect.Finding) bool { return b[faultOf(f)] }

// LoadBaseline reads the output of replay --output json. A finding that could not have failed that run excuses nothing.
func LoadBaseline(path string) (Baseline, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	defer file.Close()
	baseline, err := readBaseline(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("--baseline: %s is not the output of 'observer replay --output json': %w", path, err)
	}
	return baseline, nil
}

func readBaseline(r io.Reader) (Baseline, error) {
	// Only these fields are read, so that the rest may be edited or cut out.
	var earlier struct {
		Findings *[]struct {
			Kind       detect.Kind
			Confidence detect.Confidence
			Status     detect.Status
			Culprit    *struct{ Writer string }
			Taint      struct{ Key string }
		}
	}
	decoder := json.NewDecoder(r)
	var syntax *json.SyntaxError
	switch err := decoder.Decode(&earlier); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("at byte %d: %w", syntax.Offset, err)
	case err != nil:
		return nil, err
	case earlier.Findings == nil:
		return nil, errors.New(`it has no "findings"`)
	case decoder.More():
		return nil, fmt.Errorf("more follows the report, at byte %d", decoder.InputOffset())
	}
	baseline := Baseline{}
	for i, f := range *earlier.Findings {
		switch {
		case f.Kind == "":
			return nil, fmt.Errorf(`finding %d has no "kind"`, i+1)
		case f.Confidence == detect.Low || f.Status == detect.Ignored:
		case f.Culprit != nil:
			baseline[fault{kind: f.Kind, writer: f.Culprit.Writer}] = true
		default:
			baseline[fault{kind: f.Kind, key: f.Taint.Key}] = true
		}
	}
	return baseline, nil
}
