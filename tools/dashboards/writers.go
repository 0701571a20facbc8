package main

func writers() *board {
	const (
		written = "$__timeFilter_ms(time) AND writer != '' AND step = 'written' AND " + inClusters + " AND " + inTaints
		// A cordon cannot undo a taint, so its guard is no risk.
		changed = written + " AND NOT " + isCordon
	)
	return newBoard("writers", "Writers", "The programs that write taints, riskiest first.").
		WithVariable(clickhouseVariable()).
		WithVariable(clustersVariable()).
		WithVariable(taintsVariable("$__timeFilter_ms(time) AND " + inClusters)).
		WithPanel(tablePanel("Risk", "As `observer writers` prints it, over the last day of each node that was heard of since the start of the range. "+
			"An unguarded write could have undone another's. Caused and suffered count lost updates.", fullWidth, `
			SELECT writer, caused, suffered, writes, unguarded, conflicts, unreadable, clusters,
				arrayStringConcat(arraySort(arrayDistinct(splitByWhitespace(all_mechanisms))), ', ') AS mechanisms,
				arrayStringConcat(arraySort(arrayDistinct(splitByWhitespace(all_keys))), ', ') AS taints,
				user, program
			FROM (
				SELECT writer, user, program, sum(caused) AS caused, sum(suffered) AS suffered, sum(writes) AS writes,
					sum(unguarded) AS unguarded, sum(conflicts) AS conflicts, sum(unreadable) AS unreadable, uniqExact(cluster) AS clusters,
					arrayStringConcat(groupUniqArray(100)(mechanisms), ' ') AS all_mechanisms,
					arrayStringConcat(groupUniqArray(100)(taint_keys), ' ') AS all_keys
				FROM node_writers
				WHERE heard >= $__fromTime_ms AND `+inClusters+`
				GROUP BY writer, user, program
			)
			WHERE $__conditionalAll(hasAny(splitByWhitespace(all_keys), [${taint:sqlstring}]), $taint)
			ORDER BY caused DESC, unguarded > 0 AND program NOT IN ('kubectl', 'oc') DESC, unguarded DESC, writes DESC, unreadable DESC, user, program
			LIMIT 500`).Height(14)).
		WithPanel(barsPanel("Taint changes by guard", "What would have made each write fail, had the list changed under it.", "guard", `
			SELECT $__timeInterval(time) AS interval_start, guard, count() AS changes
			FROM taint_changes
			WHERE `+changed+`
			GROUP BY interval_start, guard
			ORDER BY interval_start, guard`)).
		WithPanel(tablePanel("Who changes which taint", "Changes that were meant, and those that were not.", fullWidth, `
			SELECT taint_key AS taint, writer, countIf(op = 'added') AS added, countIf(op = 'removed') AS removed,
				countIf(op = 'altered') AS altered, countIf(guard = 'none') AS unguarded
			FROM taint_changes
			WHERE `+changed+`
			GROUP BY taint, writer
			ORDER BY count() DESC, taint, writer
			LIMIT 500`)).
		WithPanel(tablePanel("Who cordons", "Changes of spec.unschedulable. The node controller only mirrors them, with a taint.", fullWidth, `
			SELECT writer, countIf(op = 'added') AS cordoned, countIf(op = 'removed') AS uncordoned, uniqExact(cluster, node) AS nodes
			FROM taint_changes
			WHERE `+written+` AND `+isCordon+`
			GROUP BY writer
			ORDER BY count() DESC, writer
			LIMIT 500`))
}
