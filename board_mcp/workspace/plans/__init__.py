"""Plan files: the tasks that they hold, and the boxes that say which are done."""
