// Package ca2a implements cA2A, a profile of A2A in which a caller proves, with
// a chain of signed and ever narrower credentials, that it may ask for what it
// asks.
//
// A server turns it on with [Enforce], and its agent reads the outcome with
// [From]. A client turns it on with [Present]. [Issue] and [Chain.Delegate]
// make credentials; [Chain.Verify] and [VerifyProvenance] check them offline.
//
// The profile is that of github.com/agentrust-io/ca2a, version 0.2.0.
package ca2a

// URI identifies the profile in cards, messages and the A2A-Extensions header.
const URI = "https://agentrust-io.com/extensions/ca2a/v0.1"
