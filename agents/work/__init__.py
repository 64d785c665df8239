"""The rules of work memory that several features share. They reach records only through a `UnitOfWork`."""
