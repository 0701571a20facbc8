package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// editLog reshapes a native log for a script.
//
//	metadata        drops every body
//	without=A,B     drops the events of those resources
//	replace=A,B     writes B for each A
//	part=I/N        keeps every Nth line, as one of N apiservers would
//	after=HH:MM:SS  drops what came before
//	tear=TEXT       cuts short the first completed event that holds the text
func editLog(log []byte, edit string) ([]byte, error) {
	name, operand, _ := strings.Cut(edit, "=")
	var out bytes.Buffer
	for i, line := range bytes.Split(bytes.TrimSpace(log), []byte("\n")) {
		var e auditv1.Event
		err := json.Unmarshal(line, &e)
		keep := true
		switch name {
		case "metadata":
			e.Level, e.RequestObject, e.ResponseObject = auditv1.LevelMetadata, nil, nil
			line, err = json.Marshal(&e)
		case "replace":
			old, replacement, _ := strings.Cut(operand, ",")
			line = bytes.ReplaceAll(line, []byte(old), []byte(replacement))
		case "without":
			keep = e.ObjectRef == nil || !strings.Contains(","+operand+",", ","+e.ObjectRef.Resource+",")
		case "part":
			var part, parts int
			_, err = fmt.Sscanf(operand, "%d/%d", &part, &parts)
			keep = i%max(parts, 1) == part-1
		case "after":
			keep = e.StageTimestamp.UTC().Format("15:04:05") >= operand
		case "tear":
			if operand != "" && e.Stage == auditv1.StageResponseComplete && bytes.Contains(line, []byte(operand)) {
				line, operand = line[:len(line)/2], ""
			}
		default:
			err = fmt.Errorf("unknown edit %q", edit)
		}
		if err != nil {
			return nil, err
		}
		if keep {
			out.Write(line)
			out.WriteByte('\n')
		}
	}
	return out.Bytes(), nil
}
