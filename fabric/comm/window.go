package comm

type windowTable struct{}

func (j *Job) serveAccess(int, notice, []byte) {}
func (j *Job) flushWindows(*exchange)          {}
func (j *Job) awaitWindowUsers()               {}
func (j *Job) releaseWindows()                 {}
