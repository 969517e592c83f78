"""Every way to split records into training and test cells, inner folds too."""
