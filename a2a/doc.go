// Package a2a holds what agents and clients both work with: the types of A2A
// v1.0 under short names, helpers to build and read them, and the protocol's
// errors.
package a2a
