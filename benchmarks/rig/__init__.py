"""What the benchmarks share: figures, made-up chats, and throwaway services."""
