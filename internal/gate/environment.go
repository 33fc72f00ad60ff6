package gate

import (
	"slices"
	"strings"
)

// environment is all that a command gets, but for the env file.
func (p *process) environment(j *job) []string {
	flag := ""
	if j.rollback {
		flag = "1"
	}
	env := []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"PULLGATE_INSTANCE=" + string(p.Name),
		"PULLGATE_SHA=" + j.sha.String(),
		"PULLGATE_TAG=" + j.tag,
		"PULLGATE_OLD_SHA=" + j.old.String(),
		"PULLGATE_TREE=" + j.ws.Tree,
		"PULLGATE_OLD_TREE=" + j.ws.OldTree,
		"PULLGATE_CHANGED_FILES=" + j.ws.ChangedFiles,
		"PULLGATE_FAILED_SHA=" + p.st.Held.String(),
		"PULLGATE_ROLLBACK=" + flag,
	}
	if j.ws.SyncedFiles != "" {
		env = append(env, "PULLGATE_SYNCED_FILES="+j.ws.SyncedFiles)
	}
	return env
}

// withEnv adds the env file's variables, which may replace PATH.
func withEnv(env, extra []string) []string {
	if slices.ContainsFunc(extra, func(v string) bool { return strings.HasPrefix(v, "PATH=") }) {
		env = env[1:]
	}
	return slices.Concat(env, extra)
}
