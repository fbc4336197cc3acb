//go:build !unix

package main

import "os/exec"

// killWithChildren has no process group to use here, so only cmd itself is killed.
func killWithChildren(*exec.Cmd) {}
