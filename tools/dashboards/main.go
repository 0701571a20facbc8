// Command dashboards writes the Grafana dashboards into the folder that it is given.
package main

//go:generate go run . ../../dashboards

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: dashboards FOLDER")
	}
	files, err := render()
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// render returns the JSON of each dashboard, by file name.
func render() (map[string][]byte, error) {
	files := map[string][]byte{}
	for name, builder := range map[string]*board{"fleet": fleet(), "node": node(), "writers": writers(), "health": health()} {
		built, err := builder.Build()
		if err == nil {
			err = built.Validate()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for i, panel := range built.Panels {
			panel.Panel.Id = new(uint32(i + 1))
		}
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(built); err != nil {
			return nil, err
		}
		files[name+".json"] = text.Bytes()
	}
	return files, nil
}

// board builds the classic model, which every Grafana can provision from a file.
type board = dashboard.DashboardBuilder //nolint:staticcheck // its successor needs Grafana 12

const tag = "taint-observer"

func newBoard(name, title, description string) *board {
	others := dashboard.NewDashboardLinkBuilder("Taint Observer").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{tag}).KeepTime(true)
	b := dashboard.NewDashboardBuilder("Taint Observer / " + title) //nolint:staticcheck // as above
	return b.Uid(tag+"-"+name).Description(description).Tags([]string{tag}).Link(others).
		Time("now-24h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair)
}
