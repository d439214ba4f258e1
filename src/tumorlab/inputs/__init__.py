"""From an audited cohort to the arrays that networks see."""
