"""Operations on state, which need the same approvals as a change."""
