"""Large synthetic inputs with the shape of real ones. Each writer fills an empty folder, the same way every time."""
