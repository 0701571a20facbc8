// Package evaluate keeps the stored verdicts of one cluster up to date, behind its watermark.
//
// A node's life:
//
//   - Loaded. When the watermark passes a new fact or a timer, or the cluster's context changes, the
//     node's record and recent facts are read from the store. Between times, memory holds a few of its dates.
//   - Judged. It teaches the context, detection runs, and the stored findings are brought into line.
//     If that fails, the node is tried again later and alone, and the others go on.
//   - Frozen. Facts that are over 25 hours old, or more than 2,000, are replaced by the node's state
//     at that point. The findings that rest on them can change only their status.
//   - Forgotten. A day after its deletion, or a week after its last fact, it leaves memory and the context.
package evaluate
