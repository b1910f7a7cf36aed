package platform

// transferAll repeats a read or write until p is done. One that moves nothing is stalled.
func transferAll(p []byte, offset int64, stalled error, transfer func([]byte, int64) (int, error)) (int, error) {
	done := 0
	for done < len(p) {
		n, err := transfer(p[done:], offset+int64(done))
		if err != nil {
			return done, err
		}
		if n == 0 {
			return done, stalled
		}
		done += n
	}
	return done, nil
}
