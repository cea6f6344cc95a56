// Package interop tests Parley against the official A2A SDKs. It is a module of its own, so that
// importing Parley pulls in none of them, and its tests form one package, so that they link once.
// They need Node.js, npm and tmux.
package interop
