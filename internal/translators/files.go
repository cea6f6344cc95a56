package translators

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/parley-a2a/parley/a2a"
)

// FilesHeader is the request header that says what file_with_bytes holds on
// v0.3 gRPC and REST, in the request and in its replies.
const FilesHeader = "Parley-File-Bytes"

// The values of [FilesHeader].
const (
	FilesRaw    = "raw"
	FilesBase64 = "base64"
)

// ProtoFor returns the translator for a caller on v0.3 gRPC or REST.
//
// The official SDKs disagree about file_with_bytes. The JavaScript one puts the
// file there, as the proto says, and the Go and Python ones put its base64 text.
// The content cannot tell which is meant. So [FilesHeader] decides, and without
// it the default User-Agent of Go's or Python's HTTP or gRPC library means base64.
func ProtoFor(header http.Header) (Proto, error) {
	switch strings.ToLower(header.Get(FilesHeader)) {
	case FilesRaw:
		return Proto{}, nil
	case FilesBase64:
		return Proto{Base64Files: true}, nil
	case "":
	default:
		return Proto{}, a2a.Errorf(a2a.ErrInvalidParams, "the %s header must be %q or %q", FilesHeader, FilesRaw, FilesBase64)
	}
	for product := range strings.FieldsSeq(header.Get("User-Agent")) {
		switch name, _, _ := strings.Cut(product, "/"); name {
		case "Go-http-client", "grpc-go", "python-httpx", "grpc-python", "grpc-python-asyncio":
			return Proto{Base64Files: true}, nil
		}
	}
	return Proto{}, nil
}

func (t Proto) fileBytesToV1(data []byte) ([]byte, error) {
	if !t.Base64Files {
		return data, nil
	}
	file, err := base64.StdEncoding.AppendDecode(nil, data)
	if err != nil {
		return nil, fmt.Errorf("want base64 text (%w); for the file's own bytes, set the header %s: %s", err, FilesHeader, FilesRaw)
	}
	return file, nil
}

func (t Proto) fileBytesFromV1(file []byte) []byte {
	if !t.Base64Files {
		return file
	}
	return base64.StdEncoding.AppendEncode(nil, file)
}
