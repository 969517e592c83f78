"""Model families behind one interface; see `gxeflow.models.interface`."""
