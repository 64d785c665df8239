"""What thinking sessions need of the world: roots, a critic, and their records."""
