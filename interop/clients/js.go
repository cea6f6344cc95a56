package clients

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"sync"

	"github.com/parley-a2a/parley/interop/peers"
)

// driver is the one Node process that makes the calls of every JavaScript client. It ends with this process.
var driver = sync.OnceValues(func() (*peers.Server, error) {
	cmd, err := peers.Node("driver.js")
	if err != nil {
		return nil, err
	}
	return peers.Spawn(cmd)
})

func newJS(sdk peers.SDK, target Target) (Client, error) {
	node, err := driver()
	if err != nil {
		return nil, err
	}
	id := rand.Text()
	return func(ctx context.Context, call Call) iter.Seq2[Reply, error] {
		return func(yield func(Reply, error) bool) {
			order := map[string]any{"id": id, "sdk": sdk.Name, "target": target, "call": call}
			if err := drive(ctx, node.URL, order, yield); err != nil {
				yield(Reply{}, err)
			}
		}
	}, nil
}

// drive posts an order to the driver, which answers with one JSON line for each reply.
func drive(ctx context.Context, url string, order any, yield func(Reply, error) bool) error {
	body, err := json.Marshal(order)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	for lines := json.NewDecoder(resp.Body); ; {
		var line struct {
			Reply
			Error *struct{ Type, Text string } `json:"error"`
		}
		switch err := lines.Decode(&line); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case line.Error != nil:
			typed := map[string]error{"TaskNotFound": ErrTaskNotFound, "TaskNotCancelable": ErrTaskNotCancelable}
			return errors.Join(typed[line.Error.Type], errors.New(line.Error.Text))
		case !yield(line.Reply, nil):
			return nil
		}
	}
}
