package managed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/digest"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

const (
	cosignTimeout = 30 * time.Second
	nobody        = 65534
)

// verdicts are cosign's answers, by the seal of the files: nil, or a rejection.
type verdicts map[digest.Sum]*rejection

// rejection stands until a file changes, or cosign does.
type rejection struct {
	err    error
	cosign time.Time
}

func (f *files) verifyKeyless(known verdicts) error {
	seal, program := f.seal(), f.signer.Cosign
	before, asked := known[seal]
	if asked && before == nil {
		return nil
	}
	b, err := parseBundle(f.bundle)
	if err != nil {
		return err
	}
	if b.Legacy != nil { // cosign would not hold it to the pinned root
		return refuse(f.bundle.Path, "is in cosign's legacy format, which serves only with public_keys", "sign again with cosign 3 or later")
	}
	const orStamp = "; or verify on another machine with: pullgate managed stamp"
	if err := safefs.CheckProgram(program); err != nil {
		p := problem.All(err)[0].Under("cosign").In(f.signerFile.Path)
		return refuse(p.Place, p.Cause, p.Fix+orStamp)
	}
	var built time.Time
	if info, err := os.Stat(program); err == nil {
		built = info.ModTime()
	}
	if asked && before.cosign.Equal(built) {
		return before.err
	}

	output, err := f.runCosign(b)
	clear(known) // only the present files matter
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		err = refuse(f.bundle.Path, fmt.Sprintf("cosign does not accept it for %s: %.500s", f.policy.Path, plain.Clean(output)),
			signAgain+"; the signer's whole identity must match "+f.signerFile.Path)
		known[seal] = &rejection{err, built}
		return err
	} else if err != nil { // no verdict, so it is tried again
		return refuse(f.signerFile.Path+": cosign", fmt.Sprintf("%s gave no verdict: %v %.500s", program, err, plain.Clean(output)),
			"see that it is cosign 3 or later and that any user can run it"+orStamp)
	}
	known[seal] = nil
	return nil
}

// runCosign gives cosign the very bytes that were read, an empty environment
// and no privileges. With a pinned trusted root it needs no network.
func (f *files) runCosign(b bundle) (lastLine string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), cosignTimeout)
	defer cancel()
	args := []string{"verify-blob", "--bundle=/proc/self/fd/4", "--trusted-root=/proc/self/fd/5",
		"--certificate-identity-regexp=^(?:" + f.signer.Identity + ")$", "--certificate-oidc-issuer=" + f.signer.Issuer}
	// An entry of Rekor v2 has no time of its own, and cosign must be told
	// which kind of proof of time to demand.
	if log := b.Material.LogEntries; len(log) > 0 && (log[0].IntegratedTime == "" || log[0].IntegratedTime == "0") {
		args = append(args, "--use-signed-timestamps")
	}
	cmd := exec.CommandContext(ctx, f.signer.Cosign, append(args, "/proc/self/fd/3")...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = []string{}, "/", time.Second
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	for _, data := range [][]byte{f.policy.Data, withoutBOM(f.bundle.Data), withoutBOM(f.anchors[0].Data)} {
		fd, err := unix.MemfdCreate("pullgate", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
		if err != nil {
			return "", err
		}
		file := os.NewFile(uintptr(fd), "memfd")
		defer file.Close()
		if _, err := file.Write(data); err != nil {
			return "", err
		}
		if _, err := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK); err != nil {
			return "", err
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return "", err
	}
	// The units lack the right to kill another user's process, so waiting must
	// not depend on that. systemd ends what is left when the unit stops.
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-ctx.Done():
		return "", fmt.Errorf("it took more than %s", cosignTimeout)
	case err = <-ended:
	}
	text := bytes.TrimSpace(output.Bytes())
	return string(text[bytes.LastIndexByte(text, '\n')+1:]), err
}
