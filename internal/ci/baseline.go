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
	var earlier struct {
		Findings *[]detect.Finding `json:"findings"`
	}
	decoder := json.NewDecoder(r)
	switch err := decoder.Decode(&earlier); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case err != nil:
		return nil, err
	case earlier.Findings == nil:
		return nil, errors.New(`it has no "findings"`)
	case decoder.More():
		return nil, fmt.Errorf("more follows the report, at byte %d", decoder.InputOffset())
	}
	baseline := Baseline{}
	for i := range *earlier.Findings {
		f := &(*earlier.Findings)[i]
		if f.Kind == "" {
			return nil, fmt.Errorf(`finding %d has no "kind"`, i+1)
		}
		if f.Confidence != detect.Low && f.Status != detect.Ignored {
			baseline[faultOf(f)] = true
		}
	}
	return baseline, nil
}
