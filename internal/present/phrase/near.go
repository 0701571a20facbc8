package phrase

import (
	"slices"
	"strings"
)

// Near returns the few candidates that a mistyped or shortened word may have meant, best first.
func Near(word string, candidates []string) []string {
	const most = 5
	distances := map[string]int{}
	var near []string
	for _, candidate := range candidates {
		d := editDistance(word, candidate)
		if word != "" && strings.Contains(candidate, word) {
			d = 0
		}
		if d <= 1+len(word)/4 {
			distances[candidate], near = d, append(near, candidate)
		}
	}
	slices.SortStableFunc(near, func(a, b string) int { return distances[a] - distances[b] })
	return near[:min(len(near), most)]
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
