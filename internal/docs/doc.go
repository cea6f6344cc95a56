// Package docs has only tests. They hold every Markdown page to the code:
//
//   - Go blocks are type-checked, and names in the text, such as parley.Main, exist.
//   - Shell blocks are run, as far as they need only what the tests start.
//   - Each parley, make and go command, in a block or the text, is one that exists.
//   - Relative links lead to a file, and to a heading in it.
//
// A page needs no markup for this, beyond the language of each block.
package docs
