package a2a

import (
	"strings"

	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// The types that most programs need. The rest are in gen/a2a/v1.
type (
	// A Message is what a caller or an agent says in one go.
	Message = a2av1.Message
	// A Part is a piece of content: text, a file or data.
	Part = a2av1.Part
	// A Task is a piece of work, with its status, results and history.
	Task = a2av1.Task
	// An Artifact is a result of a task.
	Artifact = a2av1.Artifact
	// A Chunk is an artifact, or a piece to append to one.
	Chunk = a2av1.TaskArtifactUpdateEvent
	// An Event is an item of a stream: a task, a message, a status or a chunk.
	Event = a2av1.StreamResponse
	// A State is where a task is in its life.
	State = a2av1.TaskState
)

// The states of a task.
const (
	StateSubmitted     = a2av1.TaskState_TASK_STATE_SUBMITTED
	StateWorking       = a2av1.TaskState_TASK_STATE_WORKING
	StateInputRequired = a2av1.TaskState_TASK_STATE_INPUT_REQUIRED
	StateAuthRequired  = a2av1.TaskState_TASK_STATE_AUTH_REQUIRED
	StateCompleted     = a2av1.TaskState_TASK_STATE_COMPLETED
	StateFailed        = a2av1.TaskState_TASK_STATE_FAILED
	StateCanceled      = a2av1.TaskState_TASK_STATE_CANCELED
	StateRejected      = a2av1.TaskState_TASK_STATE_REJECTED
)

// StateName returns a state's name for people to read, such as "input-required".
func StateName(state State) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(state.String(), "TASK_STATE_")), "_", "-")
}

// Terminal reports whether a task in this state is finished for good.
func Terminal(state State) bool {
	return state == StateCompleted || state == StateFailed || state == StateCanceled || state == StateRejected
}

// Interrupted reports whether a task in this state waits for its caller.
func Interrupted(state State) bool {
	return state == StateInputRequired || state == StateAuthRequired
}
