package edge

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"slices"

	"github.com/parley-a2a/parley/a2a"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/jsonwire"
	"github.com/parley-a2a/parley/internal/shallow"
)

// The JSON of a reply never holds a large file. A few random bytes stand in for
// it while the reply is translated and encoded, and the file goes out in their
// place, a piece at a time. So a reply takes no memory for its files, and the
// codecs need know nothing of it.

const (
	// largeFile is the size from which a file is taken out of a reply.
	largeFile = 128 << 10
	// Both are multiples of 9, so that base64, even applied twice, needs no padding.
	standInSize   = 18
	filePieceSize = 9 * 16 << 10
)

type file struct {
	content, standIn []byte
	// at is where the stand-in is in the reply's JSON.
	at int
}

// withoutFiles returns a reply with stand-ins for its large files, if it is to
// become JSON. It copies what it changes.
func withoutFiles[Reply any](x *exchange, reply *Reply) *Reply {
	if x.transport == transportGRPC {
		return reply
	}
	var lighter any = reply
	switch r := lighter.(type) {
	case *a2a.Task:
		lighter = x.lightTask(r)
	case *a2av1.SendMessageResponse:
		if task := x.lightTask(r.GetTask()); task != r.GetTask() {
			lighter = &a2av1.SendMessageResponse{Payload: &a2av1.SendMessageResponse_Task{Task: task}}
		}
	case *a2av1.ListTasksResponse:
		if tasks, changed := mapChanged(r.GetTasks(), x.lightTask); changed {
			r = shallow.Copy(r)
			r.Tasks, lighter = tasks, r
		}
	}
	return lighter.(*Reply) //nolint:forcetypeassert // Each case keeps its type.
}

func (x *exchange) lightTask(task *a2a.Task) *a2a.Task {
	history, inHistory := mapChanged(task.GetHistory(), func(m *a2a.Message) *a2a.Message {
		if parts, changed := mapChanged(m.GetParts(), x.lightPart); changed {
			m = shallow.Copy(m)
			m.Parts = parts
		}
		return m
	})
	artifacts, inArtifacts := mapChanged(task.GetArtifacts(), func(a *a2a.Artifact) *a2a.Artifact {
		if parts, changed := mapChanged(a.GetParts(), x.lightPart); changed {
			a = shallow.Copy(a)
			a.Parts = parts
		}
		return a
	})
	if inHistory || inArtifacts {
		task = shallow.Copy(task)
		task.History, task.Artifacts = history, artifacts
	}
	return task
}

func (x *exchange) lightPart(part *a2a.Part) *a2a.Part {
	if len(part.GetRaw()) < largeFile {
		return part
	}
	standIn := make([]byte, standInSize)
	_, _ = rand.Read(standIn) // It never fails.
	x.files = append(x.files, file{content: part.GetRaw(), standIn: standIn})
	part = shallow.Copy(part)
	part.Content = &a2av1.Part_Raw{Raw: standIn}
	return part
}

// mapChanged applies change to each item, and copies the list only if that changes one.
func mapChanged[T any](items []*T, change func(*T) *T) (_ []*T, changed bool) {
	for i, item := range items {
		if other := change(item); other != item {
			if !changed {
				items, changed = slices.Clone(items), true
			}
			items[i] = other
		}
	}
	return items, changed
}

// finishJSON writes the reply whose JSON was appended to the sender's buffer.
func (x *exchange) finishJSON(contentType []string) error {
	b := x.out.buffer()
	startJSON(x.out.ResponseWriter, http.StatusOK, contentType, len(b.data)+x.placeFiles(b.data))
	if len(x.files) > 0 {
		x.out.pending = nil
		x.writeWithFiles(b.data)
		b.release()
	}
	x.out.drain()
	return x.out.err
}

// placeFiles puts the files in the order of their stand-ins in text, and returns
// how much longer they make it.
func (x *exchange) placeFiles(text []byte) (extra int) {
	from := 0
	for i := range x.files {
		f, standIn := &x.files[i], x.appendFile(nil, x.files[i].standIn)
		// The next stand-in nearly always follows the last.
		if f.at = from + bytes.Index(text[from:], standIn); f.at < from {
			f.at = bytes.Index(text, standIn)
		}
		from = f.at
		extra += x.fileLen(len(f.content)) - len(standIn)
	}
	slices.SortFunc(x.files, func(a, b file) int { return a.at - b.at })
	return extra
}

func (x *exchange) writeWithFiles(text []byte) {
	written := 0
	for _, f := range x.files {
		_, _ = x.out.Write(text[written:f.at]) // The sender keeps the error.
		written = f.at + x.fileLen(standInSize)
		for piece := range slices.Chunk(f.content, filePieceSize) {
			if x.out.err != nil {
				return
			}
			b := x.out.buffer()
			b.data = x.appendFile(b.data, piece)
			x.out.drain()
		}
	}
	_, _ = x.out.Write(text[written:])
}

// appendFile appends bytes of a file as the caller's JSON has them.
func (x *exchange) appendFile(dst, content []byte) []byte {
	if x.proto.Base64Files {
		once := newBuffer()
		defer once.release()
		once.data = jsonwire.AppendBase64(once.data, content)
		content = once.data
	}
	return jsonwire.AppendBase64(dst, content)
}

func (x *exchange) fileLen(size int) int {
	if x.proto.Base64Files {
		size = base64.StdEncoding.EncodedLen(size)
	}
	return base64.StdEncoding.EncodedLen(size)
}
