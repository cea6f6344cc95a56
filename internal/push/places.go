package push

import (
	"sync"
	"time"
)

// maxPlaceWait is how long a delivery waits for a place before it backs off.
const maxPlaceWait = 250 * time.Millisecond

// places gives each name the same number of places.
type places struct {
	each int

	mu    sync.Mutex
	rooms map[string]*room
}

type room struct {
	taken chan struct{}
	users int
}

// enter takes one of a name's places, or returns nil if none comes free in time.
func (p *places) enter(name string) (leave func()) {
	p.mu.Lock()
	if p.rooms == nil {
		p.rooms = map[string]*room{}
	}
	r := p.rooms[name]
	if r == nil {
		r = &room{taken: make(chan struct{}, p.each)}
		p.rooms[name] = r
	}
	r.users++
	p.mu.Unlock()

	forget := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if r.users--; r.users == 0 {
			delete(p.rooms, name)
		}
	}
	select {
	case r.taken <- struct{}{}:
		return func() { <-r.taken; forget() }
	case <-time.After(maxPlaceWait):
		forget()
		return nil
	}
}
