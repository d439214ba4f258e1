"""From a user's new files to tables of answers, outlines and pages."""
