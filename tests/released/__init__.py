"""What a release has promised: its public interface, and the files that it wrote."""
