package edge

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/parley-a2a/parley/a2a"
)

// Connect holds each message in one buffer, which it doubles as a request arrives.
// These types keep the bulk of a large one out of it, in both directions.

// grpcPrefixSize is what gRPC puts before each message: a byte of flags, and its length.
const grpcPrefixSize = 5

// A frameReader is the body that Connect reads.
type frameReader struct {
	io.ReadCloser

	prefix [grpcPrefixSize]byte
	// unread is what Connect has yet to be given of the prefix.
	unread []byte
}

// takeLarge reads the request's message into b if it is large, and leaves Connect
// an empty one. It leaves it all others, those that are compressed or too large
// among them, and the check that nothing follows.
func (r *frameReader) takeLarge(b *buffer, maxBytes int64) error {
	n, _ := io.ReadFull(r.ReadCloser, r.prefix[:]) // Connect gets the error at its next read.
	r.unread = r.prefix[:n]
	size := int64(binary.BigEndian.Uint32(r.prefix[1:]))
	if n < grpcPrefixSize || r.prefix[0] != 0 || size < largeFile || size > maxBytes {
		return nil
	}
	clear(r.unread)
	err := b.fill(io.LimitReader(r.ReadCloser, size), size, maxBytes)
	if err == nil && int64(len(b.data)) < size {
		return errCutShort
	}
	return err
}

func (r *frameReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.ReadCloser.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// A frameWriter is what Connect writes to, each message with its prefix in one call.
type frameWriter struct {
	*sender

	x *exchange
}

// Write puts the exchange's files back into a message.
func (w *frameWriter) Write(frame []byte) (int, error) {
	if len(w.x.files) == 0 {
		return w.sender.Write(frame)
	}
	message := frame[grpcPrefixSize:]
	w.x.placeFiles(message)
	s := stretcher{x: w.x, encoded: message, ahead: w.x.files}
	message, growth := s.fields(0, len(message))
	size := int64(len(message)) + int64(growth)
	if size > math.MaxUint32 {
		return 0, a2a.Errorf(a2a.ErrTooLarge, "the reply is larger than a gRPC message can be")
	}
	_, err := w.sender.Write(binary.BigEndian.AppendUint32([]byte{frame[0]}, uint32(size))) //nolint:gosec // It was checked above.
	return len(frame), errors.Join(err, w.x.writeWithFiles(message))
}

// A stretcher gives the fields around each stand-in the lengths that they have
// with its file.
type stretcher struct {
	x       *exchange
	encoded []byte
	// ahead are the files whose stand-ins have not been passed.
	ahead []file
}

// fields returns the fields in encoded[at:end] with their new lengths, and how much
// the files add to that.
func (s *stretcher) fields(at, end int) (out []byte, growth int) {
	for len(s.ahead) > 0 && s.ahead[0].at < end {
		_, _, size := protowire.ConsumeField(s.encoded[at:end])
		field := s.encoded[at : at+size]
		if at += size; s.ahead[0].at >= at {
			out = append(out, field...)
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(field)
		value, _ := protowire.ConsumeBytes(field[tagSize:])
		var more int
		if start := at - len(value); start == s.ahead[0].at {
			more, s.ahead = s.x.growth(s.ahead[0]), s.ahead[1:]
		} else {
			value, more = s.fields(start, at)
		}
		out = append(out, field[:tagSize]...)
		out = append(protowire.AppendVarint(out, uint64(len(value)+more)), value...) //nolint:gosec // No file is shorter than its stand-in.
		growth += more
	}
	return append(out, s.encoded[at:end]...), growth
}
