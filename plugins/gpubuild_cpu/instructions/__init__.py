"""What each instruction of PTX does, by its manual. Any other is refused."""
