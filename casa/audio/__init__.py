"""Getting audio in and out: files, pipes and microphones, all cut into the same blocks."""
