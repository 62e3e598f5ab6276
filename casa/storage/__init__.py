"""What casa keeps on disk and reads back: session folders, arrays, tables, profiles and streams."""
